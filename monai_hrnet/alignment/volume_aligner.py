"""One 3D motion from slices in three planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monai_hrnet.alignment.asymmetry import Sides
from monai_hrnet.alignment.head_scan import BRAIN_RADII_MM, HeadScan, slice_window
from monai_hrnet.alignment.midline import Plane, Symmetry
from monai_hrnet.alignment.windows import Matches, WindowMatcher
from monai_hrnet.geometry.fits import fit_from_slices
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.networks.hrnet import HRNet

_SLICES_PER_PLANE = 8
_SLICE_RANGES_MM = ((-50, 50), (-62, 58), (-48, 42))  # about the head's centre
_SURELY_BRAIN = 0.75  # of those radii
_CELLS = 16
_LEAST_WEIGHT = 0.2  # of the mean; lighter cells change no fit, and there are many
_IN_PLANE = np.array([np.delete(np.eye(3), axis, 0) for axis in range(3)])


@dataclass(frozen=True)
class Vectors:
    """The cells that the network is sure of, from all slices.

    Attributes:
        points: (n, 3), in the fixed image.
        shifts: (n, 3), to the point that shows the same thing, within the cell's slice.
        weights: (n,), which sum to 1.
        normals: (n,), the axis that the cell's slice is normal to.
        slices: (n,), which of the matched slices it is on.
    """

    points: np.ndarray
    shifts: np.ndarray
    weights: np.ndarray
    normals: np.ndarray
    slices: np.ndarray

    def fit(self, rigid: bool = True, among: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The motion that best explains the cells `among` them, and each one's distance from it."""
        axes = _IN_PLANE[self.normals[among]]
        along_axes = (axes @ self.shifts[among, :, None])[..., 0]
        return fit_from_slices(self.points[among], axes, along_axes, self.weights[among], rigid)


@dataclass(frozen=True)
class Round:
    """One pass over some slices. It moved the matrix that they were cut with by `step_mm`, to `matrix`."""

    matrix: np.ndarray
    motion: np.ndarray
    step_mm: float
    residual_mm: float
    matches: Matches
    vectors: Vectors

    @property
    def scores(self) -> dict[str, float]:
        return self.matches.scores.mean(self.matches.confidence.sum((1, 2)))


class VolumeAligner:
    """Cuts slices, matches them, fits one motion to all their in-plane vectors, and iterates."""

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
        self.matcher = WindowMatcher(network, fixed.canvas, windows, _CELLS, may_round=True)
        self.normals = np.array([axis for axis, _ in places])
        self.all = list(range(len(windows)))
        self.few = [n for n in self.all if n % _SLICES_PER_PLANE in (1, 3, 6)]
        self.middles = [2, _SLICES_PER_PLANE + 3, 2 * _SLICES_PER_PLANE + 4]  # the fullest slice of each plane
        reach = np.linalg.norm((fixed.solid.T - fixed.centre + (0, 0, 5)) / BRAIN_RADII_MM, axis=1)
        brain = fixed.solid[:, reach <= max(1, reach.min())]
        self.brain = brain[:, :: max(1, brain.shape[1] // 2000)]

    def missed(self, moving: HeadScan, mapping: PointMapping) -> np.ndarray:
        """Which of the brain's points the moving image has no data for."""
        points = mapping(self.brain)
        # The outer points may be skull, which a map that is masked to the brain lacks without being cut.
        is_inner = np.linalg.norm((self.brain.T - self.fixed.centre) / BRAIN_RADII_MM, axis=1) < _SURELY_BRAIN
        return np.where(is_inner, ~moving.canvas.covers(points), ~moving.canvas.grid.contains(points))

    @cached_property
    def midline(self) -> Plane:
        return Symmetry(self.fixed).midline()

    @cached_property
    def sides(self) -> Sides:
        return Sides(self.fixed, self.midline)

    def distance_mm(self, first: np.ndarray, second: np.ndarray) -> float:
        """Between two matrices, on average over the brain."""
        return float(np.linalg.norm(move_points(first - second, self.brain), axis=0).mean())

    def measure(self, moving: HeadScan, matrix: np.ndarray, chosen: Sequence[int], rigid: bool = True) -> Round:
        matches = self.matcher.match(moving.canvas, [PointMapping(matrix)] * len(chosen), chosen)
        weights = matches.confidence.ravel() + 1e-12
        used = weights >= _LEAST_WEIGHT * weights.mean()
        slices = np.arange(len(chosen)).repeat(_CELLS**2)[used]
        points, shifts = (part.reshape(3, -1).T[used] for part in (matches.points, matches.shifts))
        shares = weights[used] / weights[used].sum()
        vectors = Vectors(points, shifts, shares, self.normals[list(chosen)][slices], slices)
        motion, misfit = vectors.fit(rigid)
        step_mm = self.distance_mm(motion, np.eye(4))
        return Round(matrix @ motion, motion, step_mm, float(shares @ misfit), matches, vectors)

    def iterate(
        self,
        moving: HeadScan,
        matrix: np.ndarray,
        chosen: Sequence[int],
        within_mm: float,
        rounds: int,
        rigid: bool = True,
    ) -> Round:
        """The last round, which is the first that moves by less than `within_mm`."""
        for _ in range(rounds):
            last = self.measure(moving, matrix, chosen, rigid)
            matrix = last.matrix
            if last.step_mm < within_mm:
                break
        return last

    def initialise(self, moving: HeadScan, start: np.ndarray, rounds: int = 8) -> Round:
        """Quick rounds on a few slices."""
        return self.iterate(moving, start, self.few, within_mm=2.0, rounds=rounds)

    def refine(self, moving: HeadScan, matrix: np.ndarray, rigid: bool = True) -> Round:
        return self.iterate(moving, matrix, self.all, within_mm=0.2, rounds=4, rigid=rigid)
