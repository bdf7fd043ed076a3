"""One 3D motion from slices in three planes, and evidence on any such motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monai_hrnet.alignment.head_scan import HeadScan, slice_window
from monai_hrnet.alignment.windows import WindowMatcher
from monai_hrnet.geometry.fits import about_centre, fit_from_slices, rotation_about
from monai_hrnet.geometry.grid import move_points, translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.networks.hrnet import HRNet

_SLICES_PER_PLANE = 8
_SLICE_RANGES_MM = ((-50, 50), (-62, 58), (-48, 42))  # about the head's centre
_BRAIN_RADII_MM = np.array([68, 85, 70])
_CELLS = 16
_NUDGE = rotation_about(np.radians([1.2, -1.0, 1.3])), np.array([1.8, -1.6, 1.7])


@dataclass(frozen=True)
class Round:
    """One look at some slices. `motion` corrects the matrix that they were cut with, by `step_mm` on average."""

    motion: np.ndarray
    step_mm: float
    residual_mm: float
    plane_gap_mm: float
    size_gap_mm: float
    agreement: float


class VolumeAligner:
    """Cuts slices, matches them, fits one motion to all their in-plane vectors, and repeats until it settles."""

    def __init__(self, network: HRNet, fixed: HeadScan) -> None:
        self.fixed = fixed
        places = [
            (axis, offset)
            for axis, ends in enumerate(_SLICE_RANGES_MM)
            for offset in np.linspace(*ends, _SLICES_PER_PLANE)
        ]
        windows = [
            slice_window(fixed.centre + offset * np.eye(3)[axis], axis, network.size, n)
            for n, (axis, offset) in enumerate(places)
        ]
        self.matcher = WindowMatcher(network, fixed.canvas, windows, _CELLS)
        self.normals = np.array([axis for axis, _ in places])
        self.all = list(range(len(windows)))
        self.few = [n for n in self.all if n % _SLICES_PER_PLANE in (1, 3, 6)]
        reach = np.linalg.norm((fixed.solid.T - fixed.centre + (0, 0, 5)) / _BRAIN_RADII_MM, axis=1)
        brain = fixed.solid[:, reach <= max(1, reach.min())]
        self.brain = brain[:, :: max(1, brain.shape[1] // 2000)]

    def distance_mm(self, first: np.ndarray, second: np.ndarray) -> float:
        """Between two matrices, on average over the brain."""
        return float(np.linalg.norm(move_points(first - second, self.brain), axis=0).mean())

    def look(self, moving: HeadScan, mapping: PointMapping, chosen: Sequence[int], rigid: bool = True) -> Round:
        matches = self.matcher.match(moving.canvas, [mapping] * len(chosen), chosen)
        weights = matches.confidence.ravel() + 1e-12
        used = weights >= 0.2 * weights.mean()
        normals = self.normals[list(chosen)].repeat(_CELLS**2)[used]
        points, shifts = (part.reshape(3, -1).T[used] for part in (matches.points, matches.shifts))
        weights, axes = weights[used], np.array([np.delete(np.eye(3), axis, 0) for axis in range(3)])[normals]
        motion, misfit = fit_from_slices(points, axes, (axes @ shifts[..., None])[..., 0], weights, rigid)

        left_over = (shifts - move_points(motion - np.eye(4), points.T).T) * (1 - np.eye(3)[normals])
        planes = (normals == np.arange(3)[:, None]) * weights
        plane_means = planes @ left_over / (planes.sum(1, keepdims=True) + 1e-30)
        lever = points - weights @ points / weights.sum()
        lever *= 1 - np.eye(3)[normals]
        swelling = (
            weights @ (left_over * lever).sum(1) / np.sqrt(weights @ np.square(lever).sum(1) * weights.sum() + 1e-30)
        )
        per_slice = matches.confidence.sum((1, 2)) + 1e-12
        return Round(
            motion,
            self.distance_mm(motion, np.eye(4)),
            float(weights @ misfit / weights.sum()),
            float(np.linalg.norm(plane_means, axis=1).max()),
            abs(float(swelling)),
            float(per_slice @ matches.agreement / per_slice.sum()),
        )

    def settle(
        self,
        moving: HeadScan,
        mapping: PointMapping,
        chosen: Sequence[int],
        within_mm: float,
        rounds: int,
        rigid: bool = True,
    ) -> tuple[PointMapping, Round]:
        for _ in range(rounds):
            last = self.look(moving, mapping, chosen, rigid)
            mapping = replace(mapping, matrix=mapping.matrix @ last.motion)
            if last.step_mm < within_mm:
                break
        return mapping, last

    def starts(self, moving: HeadScan) -> Iterator[np.ndarray]:
        """Rough alignments, the likeliest first."""
        by_crowns = translation(moving.centre - self.fixed.centre)
        yield by_crowns
        if moving.canvas.grid.contains(self.brain).mean() > 0.5:
            yield np.eye(4)
        yield translation(moving.brightest_region() - self.fixed.centre)
        for height_mm, nod_deg in ((30, 0), (0, 30), (0, -30), (-30, 0)):
            yield by_crowns @ about_centre(
                rotation_about(np.radians([nod_deg, 0, 0])), np.array([0, 0, height_mm]), self.fixed.centre
            )

    def approach(self, moving: HeadScan, start: np.ndarray) -> tuple[PointMapping, Round]:
        """Quick rounds on a few slices."""
        return self.settle(moving, PointMapping(start), self.few, within_mm=2.0, rounds=8)

    def finish(
        self, moving: HeadScan, mapping: PointMapping, rigid: bool = True
    ) -> tuple[PointMapping, dict[str, float]]:
        mapping, last = self.settle(moving, mapping, self.all, within_mm=0.2, rounds=4, rigid=rigid)
        return mapping, self._evidence(moving, mapping, last)

    def examine(self, moving: HeadScan, mapping: PointMapping) -> dict[str, float]:
        """Evidence on a mapping from anywhere."""
        return self._evidence(moving, mapping, self.look(moving, mapping, self.all))

    def _evidence(self, moving: HeadScan, mapping: PointMapping, last: Round) -> dict[str, float]:
        nudged = replace(mapping, matrix=mapping.matrix @ about_centre(*_NUDGE, self.fixed.centre))
        recovered, _ = self.settle(moving, nudged, self.few, within_mm=0, rounds=2)
        return {
            "offset_mm": last.step_mm,
            "recovery_mm": self.distance_mm(recovered.matrix, mapping.matrix),
            "residual_mm": last.residual_mm,
            "plane_gap_mm": last.plane_gap_mm,
            "size_gap_mm": last.size_gap_mm,
            "agreement": last.agreement,
            "overlap": float(moving.canvas.grid.contains(mapping(self.brain)).mean()),
            "stretch": mapping.stretch(),
            "folding": mapping.folding(),
        }
