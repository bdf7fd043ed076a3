"""Finds the plane between a head's left and right, however the head lies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.head_scan import HeadScan
from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.fits import about_centre
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.resample import read_points

_REACH_MM, _SMOOTHING_MM = 100.0, 4.0
_POINTS, _SEARCH_POINTS, _LEAST_POINTS = 3000, 600, 6
_PLANES = 300  # leaves no plane more than about 6° from one of them
_DISTINCT_DEG = 35.0  # the network itself reaches this far
_SHADING_MM = 12.0
# A head's detail correlates by 0.7 or more across its midline, and by under 0.55 across other planes.
_SURE_SYMMETRY, LEAST_SYMMETRY = 0.7, 0.6
_CANDIDATES = 3  # a round or cut head's outline is nearly as symmetric about other planes
_STEPS, _CONVERGED_MM = 20, 0.02


def _reflections(normals: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * normals[..., :, None] * normals[..., None, :]


@dataclass(frozen=True)
class Plane:
    """`symmetry` is the correlation of the head's detail with its reflection, once that is measured."""

    normal: np.ndarray
    point: np.ndarray
    symmetry: float = 0.0

    @property
    def reflection(self) -> np.ndarray:
        return about_centre(_reflections(self.normal), np.zeros(3), self.point)

    @property
    def axes(self) -> np.ndarray:
        """The least turn that takes x to the normal."""
        return Rotation.align_vectors(self.normal, [1, 0, 0])[0].as_matrix()


class Symmetry:
    """Compares a smoothed thumbnail with its reflections, in a ball about the middle of the head."""

    def __init__(self, scan: HeadScan) -> None:
        random, self.grid, self.centre = np.random.default_rng(0), scan.thumbnail.grid, scan.widest_region()
        self.values = blur(scan.thumbnail.channels[0], _SMOOTHING_MM / self.grid.spacing_mm)
        self.detail = self.values - blur(self.values, _SHADING_MM / self.grid.spacing_mm)
        directions = random.standard_normal((3, _POINTS + _PLANES))
        directions /= np.linalg.norm(directions, axis=0)
        offsets = directions[:, :_POINTS] * _REACH_MM * random.random(_POINTS) ** (1 / 3)
        inside = self.grid.contains(offsets + self.centre[:, None])
        self.offsets = offsets[:, inside] if inside.sum() > _LEAST_POINTS else offsets
        self.normals = np.vstack([np.eye(3), directions[:, _POINTS:].T])

    def _at(self, points: np.ndarray) -> np.ndarray:
        return read_points(self.values, move_points(self.grid.world_to_voxel, points))

    def _correlations(self) -> np.ndarray:
        offsets, centre = self.offsets[:, :_SEARCH_POINTS], self.centre[:, None]
        own = self._at(offsets + centre)
        reflected = self._at((_reflections(self.normals) @ offsets + centre).swapaxes(0, 1))
        own, reflected = own - own.mean(), reflected - reflected.mean(1, keepdims=True)
        return reflected @ own / (np.linalg.norm(reflected, axis=1) * np.linalg.norm(own) + 1e-30)

    def candidates(self) -> Iterator[np.ndarray]:
        """The normals of the most symmetric planes that are far from each other."""
        correlations = self._correlations()
        for _ in range(_CANDIDATES):
            normal = self.normals[correlations.argmax()]
            correlations[np.abs(self.normals @ normal) > np.cos(np.radians(_DISTINCT_DEG))] = -np.inf
            yield normal

    def _refined(self, plane: Plane) -> Plane:
        """Gauss-Newton on the plane's shift and two tilts, each in mm at the ball's rim."""
        points, sideways = self.offsets + self.centre[:, None], plane.axes[:, 1:] / _REACH_MM
        own = self._at(points)

        def moved(step: np.ndarray) -> Plane:
            normal = plane.normal + sideways @ step[1:]
            return Plane(normal / np.linalg.norm(normal), plane.point + step[0] * plane.normal)

        for _ in range(_STEPS):
            tries = np.stack([move_points(moved(step).reflection, points) for step in np.eye(4, 3, -1)], 1)
            values = self._at(tries)
            misfit, slopes = values[0] - own, values[1:] - values[0]
            # A lesion or a cut edge has no twin, and must not tilt the plane.
            weights = self.grid.contains(tries[:, 0], 1) / (1 + np.square(misfit / (2 * misfit.std() + 1e-30)))
            step = -np.linalg.lstsq(slopes * weights @ slopes.T, slopes * weights @ misfit, rcond=None)[0]
            plane = moved(step.clip(-8, 8))
            if np.abs(step).max() < _CONVERGED_MM:
                break
        pair = np.stack([points, move_points(plane.reflection, points)], 1)
        own, reflected = read_points(self.detail, move_points(self.grid.world_to_voxel, pair))
        own *= self.grid.contains(pair[:, 1])
        symmetry = own @ reflected / (np.linalg.norm(own) * np.linalg.norm(reflected) + 1e-30)
        return replace(plane, symmetry=float(symmetry))

    def midline(self) -> Plane:
        upright = self._refined(Plane(np.eye(3)[0], self.centre))
        if upright.symmetry > _SURE_SYMMETRY:
            return upright
        others = (self._refined(Plane(normal, self.centre)) for normal in self.candidates())
        return max(upright, *others, key=lambda plane: plane.symmetry)
