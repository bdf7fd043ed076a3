"""Motion correction, beside elastix from frame to frame: `python -m benchmarks.motion [--tuning] [--no-peer]`.

It reports on `heads/test` and the held-out subject. `--tuning` takes training heads and other seeds instead.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks import held_out
from benchmarks.common import DATA, scanned_head, show
from benchmarks.peers import volume_peer
from monai_hrnet import regional_uptake
from monai_hrnet.alignment.frames.motion import estimate_motion
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.io.image import Image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.results.result import Result
from monai_hrnet.simulation.anatomy import Tissue, load_anatomy
from monai_hrnet.simulation.cases import HEAD_GRID
from monai_hrnet.simulation.dynamic import DynamicCase, dynamic_case
from monai_hrnet.simulation.head import Head, draw_head
from monai_hrnet.simulation.kinetics import TRACERS

STILL = {"drift_mm": 0, "jump_mm": 0}
REGIONS = (Tissue.WHITE, Tissue.CORTEX, Tissue.CEREBELLUM, Tissue.THALAMUS, Tissue.STRIATUM)


def heads(tuning: bool) -> Iterator[Head]:
    paths = sorted((DATA / "heads" / ("train" if tuning else "test")).iterdir())[:2]
    yield from (draw_head(load_anatomy(path), np.random.RandomState(0), disease=0) for path in paths)
    yield scanned_head("sub-0002" if tuning else held_out.SUBJECT)


def by_elastix(case: DynamicCase) -> tuple[float, float]:
    """The error and the seconds, with each frame registered to the middle one."""
    frames = [Image.from_frames("", case.pet.grid, [frame]) for frame in case.pet.frames()]
    found = [volume_peer("elastix frames", frames[len(frames) // 2], frame) for frame in frames]
    return case.motion_error_mm([mapping.matrix for mapping, _ in found]), np.nansum([seconds for _, seconds in found])


def curves(result: Result, pet: Image, labels: Image) -> np.ndarray:
    """Each region's mean in `pet`'s frames after the second minute, under the poses of `result`."""
    with tempfile.TemporaryDirectory() as folder:
        rows = regional_uptake(replace(result, moving=pet).save(Path(folder) / "out"), labels)
    return np.array([row["mean"] for row in rows if row["start_s"] >= 120])


def against_the_mri(head: Head, tracer: str, seed: int, cases: dict[str, DynamicCase]) -> dict:
    """A head that moves meets other noise, so the poses of the noisy scans are also tried on twins without noise."""
    mri, labels = (
        Image.from_frames("", HEAD_GRID, [values]) for values in (head.t1, head.tissue * np.isin(head.tissue, REGIONS))
    )
    register, moving = Registrar(output_grid="header"), cases["moving"]
    still, corrected = register(mri, dynamic_case(head, seed, tracer, **STILL).pet), register(mri, moving.pet)
    uncorrected = replace(register, motion_correction=False)(mri, moving.pet)
    gaps = [found.matrix - true for found, true in zip(corrected.frame_mappings, moving.truths, strict=True)][4:]
    figures = {
        "against the MRI, mm": np.mean([np.linalg.norm(move_points(gap, moving.brain), axis=0).mean() for gap in gaps]),
        "verdict": corrected.quality.verdict,
        "still and noisy": register(mri, cases["still, noisy"].pet).quality.verdict,
    }
    twins = [dynamic_case(head, seed, tracer, noise=0, **motion).pet for motion in (STILL, {})]
    for kind, (still_pet, moving_pet) in {"with noise": (still.moving, moving.pet), "without": twins}.items():
        wanted = curves(still, still_pet, labels)
        for name, result in (("worst curve", corrected), ("uncorrected", uncorrected)):
            figures[f"{name}, {kind}"] = np.abs(curves(result, moving_pet, labels) / wanted - 1).max()
    return figures


def main(tuning: bool = False, peer: bool = True, whole: bool = True) -> None:
    figures = defaultdict(list)
    for number, (head, tracer) in enumerate(zip(heads(tuning), TRACERS, strict=True)):
        seed = number + (0 if tuning else held_out.DYNAMIC_SEED)
        cases = {
            "moving": dynamic_case(head, seed, tracer),
            "still, noisy": dynamic_case(head, seed, tracer, noise=3, **STILL),
        }
        for kind, case in cases.items():
            start, motion = time.perf_counter(), estimate_motion(case.pet)
            row = {"seconds": time.perf_counter() - start, "mm": case.motion_error_mm(motion.matrices)}
            row |= dict(zip(("elastix mm", "elastix seconds"), by_elastix(case), strict=True)) if peer else {}
            show(f"{tracer}, {kind}", row | {"measured": int(motion.measured.sum()), "resolved": not motion.doubt})
            figures[kind].append(row)
        if whole:
            show(tracer, against_the_mri(head, tracer, seed, cases))
    for kind, rows in figures.items():
        show(f"mean, {kind}", {name: np.mean([row[name] for row in rows]) for name in rows[0]})


if __name__ == "__main__":
    typer.run(main)
