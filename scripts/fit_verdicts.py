"""Fits a shipped task's verdict, and writes it into its bundle: `python -m scripts.fit_verdicts TASK [--kind KIND]`.

It reads only training heads and the `val` splits. Run it whenever the task's weights change.
"""

import json
import pickle
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from tqdm import tqdm

from benchmarks.common import DATA, atlas_cases, degraded_val_pairs, real_volumes, show, simulated_pairs
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.judge import PLAIN_LOG_ODDS, Judge, LinearModel
from monai_hrnet.alignment.poses import by_crowns
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.bundles.locate import bundle_for
from monai_hrnet.bundles.metadata import read_metadata
from monai_hrnet.bundles.models import Model, load_model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.simulation.anatomy import load_anatomy
from monai_hrnet.simulation.clinic import clinical_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from monai_hrnet.training.calibration import (
    MIRRORED,
    OWN,
    STRANGER,
    Example,
    fit_judge,
    folder_examples,
    picture_example,
    volume_examples,
)

STIFFNESS = {"picture": 0.25, "volume": 1.0}
LOOKALIKE_WEIGHT = 2.5  # passing a stranger's slice is worse than doubting a right one
REAL_WEIGHT = 3.0  # real scans are few, and count for more than our own simulator


def _blank(*terms: str) -> LinearModel:
    return LinearModel(0.0, dict.fromkeys(terms, 0.0))


def _by_asymmetry(least: float, setback: float, *terms: str) -> LinearModel:
    """Most examples are easy and would leave this slope too gentle, so it starts where chance matches put it."""
    slope = 30.0  # strangers' figures scatter by 0.04 about 0.02, and blurred scans' own lie near 0.3
    return LinearModel(-slope * least - setback, {"asymmetry_match": slope, **dict.fromkeys(terms, 0.0)})


_FIT = ("log residual_mm", "shape_gap_mm")
_GAINS = ("residual_gain", "agreement_gain", "coarse_likeness_gain", "likeness_gain")
_PASS = ("agreement", "likeness", "coarse_likeness", "log certainty", "log area", "log coarse_stray", "log scale_gap")
_PASS += ("log step_px", "log warp_px")
UNFITTED = {
    "volume": Judge(
        most_error=3.0,
        least_overlap=0.3,
        error=_blank("log residual_mm", "log scatter_mm", "log certainty", "log agreement", "log overlap"),
        belonging=_by_asymmetry(0.16, 0, *_FIT, *_GAINS),
        unmirrored=_by_asymmetry(0, 0, *_GAINS),
        plain=_by_asymmetry(0.16, PLAIN_LOG_ODDS, *_FIT),
    ),
    "picture": Judge(6.0, 0.4, error=_blank(*_PASS), belonging=_blank(*_PASS, "log stretch")),
}
# A sharp PET can show whose brain it is, and so is held to more than a blurred one.
UNFITTED_FOR_SLICES = replace(
    UNFITTED["picture"],
    belonging=_blank(*_PASS, "log stretch", "log fixed_roughness", "log moving_roughness", "log stray"),
)


def _upside_down(pet: Image) -> Image:
    turn = about_centre(rotation_about(np.array([np.pi, 0, 0])), np.zeros(3), pet.grid.centre)
    return replace(pet, grid=Grid(pet.grid.shape, turn @ pet.grid.voxel_to_world))


def _lookalike(model: Model, mri: Image, pet: Image) -> Image:
    """A stranger's PET, stretched to this head's size and proportions."""
    scans = prepare_head(mri, False), prepare_head(pet, True)
    aligner = VolumeAligner(model.network, scans[0])
    rough = aligner.initialise(scans[1], by_crowns(*scans))
    matrix = aligner.iterate(scans[1], rough.matrix, aligner.few, 0.5, 3, rigid=False).matrix
    return replace(pet, grid=Grid(pet.grid.shape, np.linalg.inv(matrix) @ pet.grid.voxel_to_world))


def volumes(model: Model, draws: int) -> Iterator[Example]:
    subjects = [*sorted((DATA / "heads" / "train").iterdir()), *(DATA / "brains" / f"sub-000{n}" for n in (2, 3))]
    # Phantoms differ only in their folds, so they are the hardest strangers of all.
    anatomies = chain(map(load_anatomy, subjects), map(phantom_anatomy, range(100, 104)))
    others: list[Image] = []
    for number, anatomy in enumerate(anatomies):
        head = draw_head(anatomy, np.random.RandomState(number))
        cases = [clinical_case(head, 100 * number + draw) for draw in range(draws)]
        for draw, case in enumerate(cases):
            stranger = others[draw] if others else _upside_down(case.pet)
            if others and draw % 3 == 1:
                stranger = _lookalike(model, case.mri, stranger)
            yield from volume_examples(model.network, case, [stranger])
        others = [case.pet for case in cases]
    real = real_volumes("val")
    patients = [case.pet for name, case in real.items() if name.startswith("case")]
    for name, case in real.items():
        strangers = [pet for pet in patients if pet is not case.pet] if name.startswith("case") else []
        for example in volume_examples(model.network, case, strangers):
            # An atlas's alignment is itself some millimetres off, so these teach nothing about the error.
            # A group's mean is no more one side's than the other's.
            if example.kind != MIRRORED or name.startswith("case"):
                yield replace(
                    example, error=np.nan, weight=example.weight * (REAL_WEIGHT if example.kind == OWN else 1)
                )


def slices(model: Model, draws: int) -> Iterator[Example]:
    own, other = (simulated_pairs(f"sub-000{n}", range(max(1, draws // 8))) for n in (2, 3))
    degraded = degraded_val_pairs(8 * draws)
    for seed, protocol in enumerate(("hybrid", "wide")):
        sets = [ProtocolCases(pairs, "pet", protocol, seed=seed) for pairs in (degraded, (own, other)[seed])]
        for cases in (*sets, atlas_cases("val", protocol, seed=seed, most=6 * draws)):
            yield from (picture_example(model, case) for case in cases)
    val, scenes = atlas_cases("val", "hybrid").pairs, list_pairs(DATA / "rgb_nir" / "val")
    strangers = [(mri, pet) for (mri, _), (_, pet) in zip(own, other, strict=True)]
    strangers += [(val[20 + 3 * n][0], own[21 + n % 7][1]) for n in range(20)]
    strangers += [(val[20 + 5 * n][0], scene) for n, (_, scene) in enumerate(scenes)]
    for pair in strangers:
        (case,) = ProtocolCases([pair], "pet", other_scene=True)
        yield picture_example(model, case, STRANGER, LOOKALIKE_WEIGHT)
    for case in atlas_cases("val", "hybrid", other_scene=True, most=5 * draws):
        yield picture_example(model, case, STRANGER, 0.5)


def photographs(model: Model, draws: int) -> Iterator[Example]:
    folder = DATA / model.task.replace("-", "_")
    yield from folder_examples(model, folder / "val", 4 * draws)
    # There are too few scenes in `val` alone. The network has seen these, so they count for less.
    yield from (replace(one, weight=one.weight / 2) for one in folder_examples(model, folder / "train", 4 * draws))


def main(
    task: str,
    kind: Annotated[str, typer.Option(help="picture or volume")] = "picture",
    bundle: Path | None = None,
    draws: Annotated[int, typer.Option(help="Scales the number of examples.")] = 16,
    keep: Annotated[Path | None, typer.Option(help="A file that keeps the examples, for another fit.")] = None,
) -> None:
    model = load_model(task, bundle)
    if keep and keep.exists():
        examples = pickle.loads(keep.read_bytes())
    else:
        source = volumes if kind == "volume" else slices if model.settings.is_pet else photographs
        examples = list(tqdm(source(model, draws), unit=" examples", disable=None))
    if keep:
        keep.write_bytes(pickle.dumps(examples))
    prior = UNFITTED_FOR_SLICES if kind == "picture" and model.settings.is_pet else UNFITTED[kind]
    judge, root = fit_judge(examples, prior, STIFFNESS[kind]), bundle_for(task, bundle)
    metadata = read_metadata(root)
    metadata["tasks"][model.task]["verdict"][kind] = judge.to_json()
    (root / "configs" / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
    for label in (OWN, STRANGER, MIRRORED):
        if group := [one for one in examples if one.kind == label]:
            passed = sum(judge.passes(one.evidence) for one in group)
            plain = sum(judge.is_plain(one.evidence) for one in group)
            show(label, {"examples": len(group), "good": passed, "plain": plain})
    held = [one.error <= judge.bound(one.evidence) for one in examples if np.isfinite(one.error)]
    show("bound", {"holds": np.mean(held)})


if __name__ == "__main__":
    typer.run(main)
