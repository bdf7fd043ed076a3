"""How often the verdict is right: `python -m benchmarks.verdict volumes|strangers|slices|photographs`.

HRNet is seldom wrong, so wrong results are also made by moving the truth, and judged as `--keep-start` judges them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
import torch
import typer

from benchmarks import held_out
from benchmarks.common import DATA, atlas_cases, clinical_cases, real_volumes, show, simulated_pairs
from monai_hrnet.alignment import Quality, align
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.volume_search import VolumeSearch
from monai_hrnet.alignment.volumes import judge_mapping
from monai_hrnet.bundles.models import Model, load_model
from monai_hrnet.evaluation.cases import Case, ProtocolCases
from monai_hrnet.evaluation.measure import end_point_error, flow_of
from monai_hrnet.geometry.fits import fit_picture
from monai_hrnet.geometry.flows import length
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOLS, draw_misalignment, rigid_matrix
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.results.registration import Registrar

# A group's name, a verdict, and the true error where there is one.
Judged = Iterator[tuple[str, Quality, float]]

SETTINGS = ({}, {"transform": "affine"}, {"transform": "hybrid"}, {"plane": "axial"})


def _judge_picture(model: Model, case: Case, random: np.random.RandomState, kind: str) -> Judged:
    found = align(model.network, case.fixed, case.moving, model.settings)
    error = end_point_error(case, flow_of(found.mapping, case.fixed))
    yield f"all own, {kind}", found.quality, error
    if error < 3 or error > 6:
        yield f"{'good' if error < 3 else 'wrong, own'}, {kind}", found.quality, error
    mistake = draw_misalignment(random, PROTOCOLS["hybrid"], (256, 256)).flow
    flow = case.flow + mistake * random.uniform(6, 15) / length(mistake)[case.mask].mean()
    points = case.fixed.grid.points()
    targets = points - torch.cat([flow[0].flip(0), 0 * flow[0, :1]]).mT[..., None].numpy()
    mapping = fit_picture(points, targets, case.mask[0, 0].T.numpy() + 1e-6, case.fixed.grid, "hybrid")
    made = align(model.network, case.fixed, case.moving, replace(model.settings, start=mapping, keep_start=True))
    yield f"wrong, made, {kind}", made.quality, end_point_error(case, flow)


def slices() -> Judged:
    model, random = load_model(), np.random.RandomState(held_out.VERDICT_SEED)
    own, other = simulated_pairs(held_out.SUBJECT, [random.randint(2**31)]), simulated_pairs("sub-0003", [1])
    atlas, val = (atlas_cases(name, "hybrid").pairs for name in ("test", "val"))
    for protocol in ("hybrid", "wide"):
        seed = random.randint(2**31)
        sets = {
            "real": atlas_cases("test", protocol, seed=seed),
            "simulated": ProtocolCases(own, "pet", protocol, seed=seed),
        }
        for kind, cases in sets.items():
            for case in cases:
                yield from _judge_picture(model, case, random, kind)
    mris, scenes = [mri for mri, _ in atlas], list_pairs(DATA / "rgb_nir" / "test")
    strangers = {
        "another person's slice from the same place, simulated": [
            (mri, pet) for (mri, _), (_, pet) in zip(own, other, strict=True)
        ],
        "another person's axial slice": [(mri, val[20 + 3 * (n % 21)][1]) for n, mri in enumerate(mris)],
        "another plane": [(mri, val[110 + 7 * (n % 21)][1]) for n, mri in enumerate(mris)],
        "a photograph": [(mri, scene) for mri, (_, scene) in zip(mris, scenes, strict=False)],
        "two photographs": scenes,
    }
    for kind, pairs in strangers.items():
        for pair in pairs:
            yield f"unrelated, {kind}", Registrar()(*pair).quality, np.nan


def photographs() -> Judged:
    random = np.random.RandomState(0)
    for task in ("rgb-nir", "rgb-tir", "rgb-ir", "rgb-sar"):
        model, folder = load_model(task), DATA / task.replace("-", "_") / "test"
        draws = 4 if task == "rgb-sar" else 1
        for case in ProtocolCases(folder, "photograph", most=20, draws=draws):
            yield from _judge_picture(model, case, random, task)
        for case in ProtocolCases(folder, "photograph", most=20, draws=draws, other_scene=True):
            yield f"unrelated, {task}", Registrar()(case.fixed, case.moving, model).quality, np.nan


def volumes() -> Judged:
    model, random = load_model(), np.random.RandomState(held_out.VERDICT_SEED)
    for case in clinical_cases(held_out.CLINICAL_SEEDS):
        scans = (
            prepare_head(case.mri, False),
            prepare_head(case.pet, True),
        )
        search = VolumeSearch(model.network, *scans, model.settings.judges["volume"])
        fit = search.search(search.first_fit())
        own, least_wrong = PointMapping(fit.matrix), 5 if case.acquisition.fwhm_mm > 9 else 3
        quality, error = judge_mapping(search, fit, own), case.error_mm(own)
        yield "all own", quality, error
        yield "good, own" if error < least_wrong else "wrong, own", quality, error
        if case.is_ordinary_fdg:
            yield "ordinary FDG", quality, error
        motion = random.randn(2, 3)
        wanted = random.uniform(least_wrong + 0.02, 10)
        motion *= wanted / case.error_mm(PointMapping(case.truth @ rigid_matrix(*motion, np.zeros(3))))
        made = PointMapping(case.truth @ rigid_matrix(*motion, np.zeros(3)))
        yield "wrong, made", judge_mapping(search, fit, made), case.error_mm(made)


def _mirrored(image: Image) -> Image:
    return replace(image, grid=Grid(image.grid.shape, np.diag([-1, 1, 1, 1]) @ image.grid.voxel_to_world))


def strangers() -> Judged:
    """With the fallbacks on. The simulated pairs take the four settings in turn."""
    patients = [case for name, case in real_volumes("test").items() if name.startswith("case")]
    for first, second in permutations(patients, 2):
        yield "another patient's SPECT", Registrar()(first.mri, second.pet).quality, np.nan
    for patient in patients:
        yield "mirrored SPECT", Registrar()(patient.mri, _mirrored(patient.pet)).quality, np.nan
    cases = clinical_cases(held_out.STRANGER_SEEDS)
    previous = next(cases)
    for number, case in enumerate(cases):
        registrar = Registrar(**SETTINGS[number // 2 % len(SETTINGS)])
        yield "simulated stranger", registrar(case.mri, previous.pet).quality, np.nan
        yield "simulated mirror", registrar(case.mri, _mirrored(case.pet)).quality, np.nan
        previous = case


def main(kind: str) -> None:
    groups = defaultdict(list)
    for group, quality, error in {one.__name__: one for one in (slices, volumes, strangers, photographs)}[kind]():
        groups[group].append((not quality.is_good, quality.expected_error, error))
    for group, rows in sorted(groups.items()):
        flagged, bounds, errors = np.array(rows).T
        figures = {"cases": len(rows), "flagged": int(flagged.sum())}
        if np.isfinite(errors).all():
            figures |= {"bound holds": np.mean(errors <= bounds), "median bound": np.median(bounds)}
            figures |= {"median error": np.median(errors), "worst error": errors.max()}
        show(group, figures)


if __name__ == "__main__":
    typer.run(main)
