"""A dynamic scan's frames, smoothed and ready to be read at the same points of the head."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.geometry.filters import blur, shrink, shrink_to
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.resample import read_points
from monai_hrnet.io.image import Image, finite

RADIUS_MM = 60.0  # a turn is measured by how far it moves a point this far from the centre, as a shift is
_VOXEL_MM, _MOST_VOXELS = 2.8, 2**26  # over all frames
_FINE_MM, _SMOOTH_MM, _COARSE_MM = 1.5, 3.8, 6.0  # deviations of three blurs; the detail is between the first two
_HEAD_REACH_MM = 115.0  # from the brain's centre; the neck and shoulders don't move with it
_BELOW_MM = 80.0
_MARGIN_MM = 24.0
_EDGE_MM = 5.0  # of the scanned field, which stays with the scanner


def motion_matrix(motion_mm: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """From three shifts and three turns, both in mm."""
    return about_centre(rotation_about(motion_mm[3:] / RADIUS_MM), motion_mm[:3], centre)


def motion_of(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.r_[move_points(matrix, centre) - centre, RADIUS_MM * Rotation.from_matrix(matrix[:3, :3]).as_rotvec()]


@dataclass(frozen=True)
class Band:
    """The frames at one scale, and (3, n) points in the head, in the pose that the others are measured from."""

    volumes: list[np.ndarray]
    grid: Grid
    points: np.ndarray
    centre: np.ndarray
    interior: np.ndarray

    def _indices(self, matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
        return move_points(self.grid.world_to_voxel @ matrix, points).astype(np.float32)

    def values(self, frame: int, matrix: np.ndarray) -> np.ndarray:
        return read_points(self.volumes[frame], self._indices(matrix, self.points), extend=True)

    def is_seen(self, matrix: np.ndarray) -> np.ndarray:
        return read_points(self.interior, self._indices(matrix, self.points)) > 0.9

    def gradients(self, frame: int, matrix: np.ndarray) -> np.ndarray:
        """(3, n), for each mm along the points' own axes."""
        indices, reach_mm = self._indices(matrix, self.points), self.grid.spacing_mm.min() / 2
        steps = ((self.grid.world_to_voxel @ matrix)[:3, :3, None] * reach_mm).astype(np.float32)
        ahead, behind = (
            read_points(self.volumes[frame], indices[:, None] + sign * steps, extend=True) for sign in (1, -1)
        )
        return (ahead - behind) / np.float32(2 * reach_mm)

    def slopes(self, gradients: np.ndarray) -> np.ndarray:
        """(6, n): how an image with these gradients changes with each part of a motion."""
        levers = ((self.points - self.centre[:, None]) / RADIUS_MM).astype(np.float32)
        return np.vstack([gradients, np.cross(levers, gradients, axis=0)])


@dataclass(frozen=True)
class Series:
    """`coarse` reaches far. `fine` has only the detail, whose place the uptake's slow changes don't shift.

    Attributes:
        levels: each frame's mean in the head.
        grain: each frame's variance at the scale of its voxels, which is mostly noise.
    """

    coarse: Band
    fine: Band
    levels: np.ndarray
    grain: np.ndarray


def _head_points(mean: np.ndarray, grid: Grid, centre: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Scattered, so that interpolation smooths the noise as much in any pose."""
    count = int((2 * _HEAD_REACH_MM / spacing_mm) ** 3)
    offsets = np.random.default_rng(0).uniform(-_HEAD_REACH_MM, _HEAD_REACH_MM, (3, count))
    points = (
        offsets[:, (np.linalg.norm(offsets, axis=0) < _HEAD_REACH_MM) & (offsets[2] > -_BELOW_MM)] + centre[:, None]
    )
    indices = move_points(grid.world_to_voxel, points)
    levels = read_points(blur(mean, _COARSE_MM / grid.spacing_mm), indices)
    inside = levels >= 0.15 * np.percentile(levels, 90)
    # In the order of the voxels, they are read from the processor's cache.
    return points[:, inside][:, np.lexsort(indices[:, inside].astype(int))]


def prepare_series(pet: Image, centre: np.ndarray) -> Series:
    """`centre` is about the brain's."""
    voxel_mm = max(_VOXEL_MM, 2 * _HEAD_REACH_MM * (pet.frame_count / _MOST_VOXELS) ** (1 / 3) * 1.5)
    mean, whole = shrink_to(pet.reference, pet.grid, voxel_mm)
    dense, sparse = (_head_points(mean, whole, centre, spacing_mm) for spacing_mm in (4.0, 7.0))
    indices, margins = move_points(whole.world_to_voxel, dense), _MARGIN_MM / whole.spacing_mm
    first, last = (indices.min(1) - margins).clip(0).astype(int), (indices.max(1) + margins + 1).astype(int)
    box = tuple(slice(*ends) for ends in zip(first, last, strict=True))
    grid = Grid(mean[box].shape, whole.voxel_to_world @ translation(first))

    has_data = np.ones(pet.grid.shape, bool) if pet.has_data is None else pet.has_data
    scanned = shrink_to(has_data.view(np.uint8), pet.grid, voxel_mm)[0][box]
    interior = blur(np.pad(scanned, 3), _EDGE_MM / 1.3 / grid.spacing_mm)[3:-3, 3:-3, 3:-3]
    supports = [np.maximum(blur(scanned, size / grid.spacing_mm), np.float32(1e-3)) for size in (_FINE_MM, _SMOOTH_MM)]
    half, in_head = (
        grid.shrunk(np.full(3, 2)),
        tuple(move_points(grid.world_to_voxel, sparse).round().astype(int).clip(0, np.array(grid.shape)[:, None] - 1)),
    )
    coarse, fine, levels, grain = [], [], [], []
    for frame in pet.frames():
        values = np.asfortranarray(shrink_to(finite(frame), pet.grid, voxel_mm)[0][box], np.float32)
        sharp, smooth = (
            blur(values, size / grid.spacing_mm) / support
            for size, support in zip((_FINE_MM, _SMOOTH_MM), supports, strict=True)
        )
        coarse.append(blur(shrink(smooth), np.sqrt(_COARSE_MM**2 - _SMOOTH_MM**2) / half.spacing_mm))
        fine.append(sharp - smooth)
        levels.append(smooth[in_head].mean())
        grain.append((values[in_head] - sharp[in_head]).var())
    return Series(
        Band(coarse, half, sparse, centre, shrink(interior)),
        Band(fine, grid, dense, centre, interior),
        np.array(levels),
        np.array(grain),
    )
