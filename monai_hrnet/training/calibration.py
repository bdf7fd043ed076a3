"""Fits the verdict to a network, from pairs whose alignment is known and from pairs that don't belong together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, cycle, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from monai_hrnet.alignment.head_scan import HeadScan, prepare_head
from monai_hrnet.alignment.judge import PLAIN_LOG_ODDS, Evidence, Judge
from monai_hrnet.alignment.pictures import best_try
from monai_hrnet.alignment.poses import by_crowns
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.alignment.volume_evidence import compare_with_mirror, fit_mirrored, gather_evidence
from monai_hrnet.bundles.models import Model
from monai_hrnet.evaluation.cases import Case, ProtocolCases
from monai_hrnet.evaluation.measure import end_point_error, flow_of
from monai_hrnet.evaluation.moved_volumes import moved_case
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.simulation.cases import VolumeCase
from monai_hrnet.training.regression import fit_log_odds, fit_quantile

OWN, STRANGER, MIRRORED = "own", "stranger", "mirrored"

_COVERAGE = 0.92  # a little over the nine in ten that is promised, as new scans are never quite like these
_LOST = 3  # a fit this many times the limit from the truth has found the wrong match
_ERROR_STIFFNESS = 3  # the quantile loss is flatter than the logistic one
# A user's pairs are few and their alignment is inexact, so they shift the bundle's verdict more than they reshape it.
_REFIT_STIFFNESS = 3.0
_MOST_PICTURES, _MOST_VOLUMES, _MOST_DRAWS = 200, 40, 4


@dataclass(frozen=True)
class Example:
    """`error` is NaN where the truth is not known well enough to measure it."""

    kind: str
    evidence: Evidence
    error: float = np.nan
    weight: float = 1.0


def fit_judge(examples: Sequence[Example], prior: Judge, stiffness: float) -> Judge:
    """`prior` names the terms, and is kept where the examples say nothing."""
    kinds = np.array([STRANGER if one.error > _LOST * prior.most_error else one.kind for one in examples])
    weights, errors = np.array([(one.weight, one.error) for one in examples]).T

    def among(chosen: np.ndarray) -> list[Evidence]:
        return [one.evidence for one in compress(examples, chosen)]

    judge = prior
    measured = np.isfinite(errors) & (kinds == OWN)
    if measured.any():
        logs = np.log(errors[measured] + 1e-3)
        model = fit_quantile(
            among(measured), logs, weights[measured], _COVERAGE, prior.error, stiffness * _ERROR_STIFFNESS
        )
        judge = replace(judge, error=model)
    for name, against in (("belonging", [STRANGER]), ("unmirrored", [MIRRORED]), ("plain", [STRANGER, MIRRORED])):
        if getattr(prior, name) and OWN in kinds and np.isin(kinds, against).any():
            setback, used = PLAIN_LOG_ODDS * (name == "plain"), np.isin(kinds, [OWN, *against])
            start = replace(getattr(prior, name), intercept=getattr(prior, name).intercept + setback)
            model = fit_log_odds(among(used), kinds[used] == OWN, weights[used], start, stiffness)
            judge = replace(judge, **{name: replace(model, intercept=round(model.intercept - setback, 4))})  # type: ignore[arg-type]
    return judge


def _both_ways(aligner: VolumeAligner, pet: HeadScan, start: np.ndarray) -> tuple[np.ndarray, Evidence, Evidence]:
    """The fit, its evidence, and the evidence that the PET's mirror image would have had."""
    last = aligner.refine(pet, aligner.initialise(pet, start).matrix)
    own, other = (gather_evidence(aligner, pet, one) for one in (last, fit_mirrored(aligner, pet, last.matrix)))
    return last.matrix, compare_with_mirror(own, other), compare_with_mirror(other, own)


def volume_examples(network: HRNet, case: VolumeCase, strangers: Sequence[Image] = ()) -> Iterator[Example]:
    aligner = VolumeAligner(network, prepare_head(case.mri, is_pet=False))
    pet = prepare_head(case.pet, is_pet=True)
    matrix, own, mirrored = _both_ways(aligner, pet, by_crowns(aligner.fixed, pet))
    yield Example(OWN, own, case.error_mm(PointMapping(matrix)))
    yield Example(MIRRORED, mirrored)
    for image in strangers:
        pet = prepare_head(image, is_pet=True)
        for evidence in _both_ways(aligner, pet, by_crowns(aligner.fixed, pet))[1:]:
            yield Example(STRANGER, evidence)


def picture_example(model: Model, case: Case, kind: str = OWN, weight: float = 1.0) -> Example:
    best = best_try(model.network, case.fixed, case.moving, model.settings)
    if kind != OWN:
        return Example(kind, best.evidence, weight=weight)
    flow = flow_of(best.aligner.mapping(best.last, "hybrid", model.settings.refine), case.fixed)
    return Example(OWN, best.evidence, end_point_error(case, flow), weight)


def folder_examples(
    model: Model, folder: Path, most: int = _MOST_PICTURES, stranger_weight: float = 0.5
) -> Iterator[Example]:
    """From aligned pictures. A picture's stranger is the one a third of the way round the folder."""
    count = len(list_pairs(folder))
    draws = min(_MOST_DRAWS, max(1, most // count))
    for case in ProtocolCases(folder, model.settings.content, draws=draws, most=most):
        yield picture_example(model, case)
    if count > 1:
        for case in ProtocolCases(
            folder, model.settings.content, draws=max(1, draws // 2), most=most // 2, other_scene=True
        ):
            yield picture_example(model, case, STRANGER, stranger_weight)


def _volume_folder_examples(network: HRNet, folder: Path, orientation: str | None) -> Iterator[Example]:
    pairs = list_pairs(folder)
    numbers = islice(cycle(range(len(pairs))), min(_MOST_VOLUMES, 2 * len(pairs)))
    for seed, number in enumerate(numbers):
        mri, pet = (read_image(path, orientation) for path in pairs[number])
        other = (number + max(1, len(pairs) // 3)) % len(pairs)
        strangers = [] if other == number else [read_image(pairs[other][1], orientation)]
        yield from volume_examples(network, moved_case(mri, pet, np.random.RandomState(seed), "usual"), strangers)


def refit_judges(model: Model, folder: Path, orientation: str | None = None) -> dict[str, Judge]:
    """The judge of whichever kind of pair `folder` holds, fitted again on them."""
    kind = "volume" if read_image(list_pairs(folder)[0][0], orientation).is_volume else "picture"
    if kind == "volume":
        examples = _volume_folder_examples(model.network, folder, orientation)
    else:
        examples = folder_examples(model, folder)
    gathered = list(tqdm(examples, "Fitting the verdict", unit=" examples", disable=None))
    return {kind: fit_judge(gathered, model.settings.judges[kind], _REFIT_STIFFNESS)}
