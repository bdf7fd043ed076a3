"""The verdict's two rates: `python -m benchmarks.verdict slices|volumes|photographs [--calibrate]`.

HRNet is seldom wrong, so wrong results are also made by moving the truth, and judged as any result is.
`--calibrate` uses only training subjects and `val`, and prints the percentiles that the limits are set from.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import typer

from benchmarks import held_out
from benchmarks.common import DATA, atlas_cases, degraded_val_pairs, hard_case, scanned_head, show, simulated_pairs
from monai_hrnet.alignment.picture_search import picture_aligner
from monai_hrnet.alignment.verdict import Quality, judge
from monai_hrnet.alignment.volume_search import VolumeSearch
from monai_hrnet.bundles.models import Model, load_model
from monai_hrnet.evaluation.cases import Case, ProtocolCases
from monai_hrnet.evaluation.measure import Outcome, flow_of, measure
from monai_hrnet.geometry.fits import fit_picture
from monai_hrnet.geometry.flows import length
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOLS, draw_misalignment, rigid_matrix
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case

Judged = Iterator[tuple[str, Quality]]


def _judge_picture(model: Model, case: Case, random: np.random.RandomState, kind: str) -> Judged:
    result = Registrar()(case.fixed, case.moving, model)
    error = measure(case, Outcome(flow_of(result.mapping, case.fixed), 0))["EPE"]
    if error < 3 or error > 6:
        yield f"{'good' if error < 3 else 'wrong, own'}, {kind}", result.quality
    mistake = draw_misalignment(random, PROTOCOLS["hybrid"], (256, 256)).flow
    flow = case.flow + mistake * random.uniform(6, 15) / length(mistake)[case.mask].mean()
    points = case.fixed.grid.points()
    targets = points - torch.cat([flow[0].flip(0), 0 * flow[0, :1]]).mT[..., None].numpy()
    mapping = fit_picture(points, targets, case.mask[0, 0].T.numpy() + 1e-6, case.fixed.grid, "hybrid")
    figures = picture_aligner(model.network, case.fixed, case.moving, model.settings).examine(mapping)
    yield f"wrong, made, {kind}", judge(figures, model.settings.limits["picture"])


def slices(calibrate: bool) -> Judged:
    model, random = load_model(), np.random.RandomState(0 if calibrate else held_out.VERDICT_SEED)
    subject, split = ("sub-0002", "val") if calibrate else (held_out.SUBJECT, "test")
    own, other = simulated_pairs(subject, [random.randint(2**31)]), simulated_pairs("sub-0003", [1])
    atlas, val = (atlas_cases(name, "hybrid").pairs for name in (split, "val"))
    for protocol in ("hybrid", "wide"):
        seed = random.randint(2**31)
        sets = {
            "real": atlas_cases(split, protocol, seed=seed, most=67),
            "simulated": ProtocolCases(own, "pet", protocol, seed=seed),
        }
        if calibrate:
            sets["degraded"] = ProtocolCases(degraded_val_pairs(80), "pet", protocol, seed=seed)
        for kind, cases in sets.items():
            for case in cases:
                yield from _judge_picture(model, case, random, kind)
    mris = [mri for mri, _ in (atlas[20:83:3] if calibrate else atlas)]
    scenes = list_pairs(DATA / "rgb_nir" / split)
    strangers = {
        "another person's slice from the same place, simulated": [
            (mri, pet) for (mri, _), (_, pet) in zip(own, other, strict=True)
        ],
        "another person's axial slice": [
            (mri, own[21 + n % 7][1] if calibrate else val[20 + 3 * (n % 21)][1]) for n, mri in enumerate(mris)
        ],
        "another plane": [(mri, val[110 + 7 * (n % 21)][1]) for n, mri in enumerate(mris)],
        "a photograph": [(mri, scene) for mri, (_, scene) in zip(mris, scenes, strict=False)],
    }
    for kind, pairs in strangers.items():
        for pair in pairs:
            yield f"unrelated, {kind}", Registrar()(*pair).quality


def photographs(calibrate: bool) -> Judged:
    random = np.random.RandomState(0)
    for task in ("rgb-nir", "rgb-tir", "rgb-ir", "rgb-sar"):
        model, folder = load_model(task), DATA / task.replace("-", "_") / ("val" if calibrate else "test")
        draws = 4 if task == "rgb-sar" else 1
        for case in ProtocolCases(folder, "photograph", most=20, draws=draws):
            yield from _judge_picture(model, case, random, task)
        for case in ProtocolCases(folder, "photograph", most=20, draws=draws, other_scene=True):
            yield f"unrelated, {task}", Registrar()(case.fixed, case.moving, model).quality


def _mirrored(image: Image) -> Image:
    return replace(image, grid=Grid(image.grid.shape, np.diag([-1, 1, 1, 1]) @ image.grid.voxel_to_world))


def volumes(calibrate: bool) -> Judged:
    model, alone = load_model(), Registrar(fallback=False)
    first, count = (0, 15) if calibrate else (held_out.VERDICT_SEED, 30)
    harvard = [read_image(DATA / "volumes" / "harvard" / f"{name}.nii.gz") for name in ("mri", "pet_moved")]
    for seed in range(first, first + count):
        subject, random = (
            ("sub-0002", "sub-0003")[seed % 2] if calibrate else held_out.SUBJECT,
            np.random.RandomState(seed),
        )
        case = hard_case(subject, seed) if seed % 3 else volume_case(scanned_head(subject), seed)
        result = alone(case.mri, case.pet)
        if not 1.5 <= (error := case.error_mm(result.mapping)) < 3:
            yield "good, own" if error < 1.5 else "wrong, own", result.quality
        search = VolumeSearch(model.network, case.mri, case.pet, model.settings)
        for wanted in (*random.uniform(0, 1.45, 3), *random.uniform(3.02, 10, 4)):
            motion = random.randn(2, 3)
            motion *= wanted / case.error_mm(PointMapping(case.truth @ rigid_matrix(*motion, np.zeros(3))))
            mapping = PointMapping(case.truth @ rigid_matrix(*motion, np.zeros(3)))
            yield "good, made" if wanted < 1.5 else "wrong, made", search.examined(mapping, "given").quality
        if seed % 3 == 0:
            stranger = scanned_head("sub-0003" if subject == "sub-0002" else "sub-0002")
            pair = (
                (case.mri, volume_case(stranger, seed).pet)
                if seed % 2
                else (harvard[0], case.pet)
                if seed % 4
                else (case.mri, harvard[1])
            )
            yield "unrelated", Registrar(fallback=not calibrate)(*pair).quality
            yield "mirrored", alone(case.mri, _mirrored(case.pet)).quality
    if calibrate:
        yield "good, real", alone(*harvard).quality
        yield "mirrored, real", alone(harvard[0], _mirrored(harvard[1])).quality


def main(kind: str, calibrate: bool = False) -> None:
    groups = defaultdict(list)
    for group, quality in {"slices": slices, "volumes": volumes, "photographs": photographs}[kind](calibrate):
        groups[group].append(quality)
    for group, qualities in sorted(groups.items()):
        show(group, {"cases": len(qualities), "flagged": sum(not quality.is_good for quality in qualities)})
        for name in qualities[0]["figures"] if calibrate else ():
            print(
                f"    {name:13}",
                np.percentile([quality["figures"][name] for quality in qualities], [0, 5, 50, 95, 100]).round(3),
            )


if __name__ == "__main__":
    typer.run(main)
