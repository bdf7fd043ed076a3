"""Motion correction, beside elastix from frame to frame: `python -m benchmarks.motion [--tuning] [--no-peer]`.

It reports on `heads/test` and the held-out subject. `--tuning` takes training heads and other seeds instead.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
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


def curves(head: Head, case: DynamicCase, **options) -> tuple[np.ndarray, float, str]:
    """(regions, frames after the second minute), the mean error against the MRI, and the verdict."""
    mri, labels = (
        Image.from_frames("", HEAD_GRID, [values]) for values in (head.t1, head.tissue * np.isin(head.tissue, REGIONS))
    )
    result = Registrar(output_grid="header", **options)(mri, case.pet)
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for row in regional_uptake(result.save(Path(folder) / "out"), labels) if row["start_s"] >= 120]
    gaps = [found.matrix - true for found, true in zip(result.frame_mappings, case.truths, strict=True)][4:]
    error_mm = np.mean([np.linalg.norm(move_points(gap, case.brain), axis=0).mean() for gap in gaps])
    return np.reshape([row["mean"] for row in rows], (len(REGIONS), -1)), error_mm, result.quality.verdict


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
            still = curves(head, dynamic_case(head, seed, tracer, **STILL))[0]
            corrected, error_mm, verdict = curves(head, cases["moving"])
            uncorrected = curves(head, cases["moving"], motion_correction=False)[0]
            row = {
                "against the MRI, mm": error_mm,
                "verdict": verdict,
                "still and noisy": curves(head, cases["still, noisy"])[2],
            }
            show(
                tracer,
                row
                | {
                    "worst curve": np.abs(corrected / still - 1).max(),
                    "uncorrected": np.abs(uncorrected / still - 1).max(),
                },
            )
    for kind, rows in figures.items():
        show(f"mean, {kind}", {name: np.mean([row[name] for row in rows]) for name in rows[0]})


if __name__ == "__main__":
    typer.run(main)
