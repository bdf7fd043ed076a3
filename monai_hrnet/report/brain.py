"""Where an MRI's brain is, well enough to outline it and to leave the face out of pictures."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_hrnet.geometry.filters import blur, shrink_to
from monai_hrnet.geometry.grid import Grid, move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler

_VOXEL_MM, _SHAPE = 2.0, (96, 112, 88)
_RADII_MM = np.array([84, 104, 86])  # no adult's brain reaches further from its centre
_CORE = 0.6  # of those radii: all brain
_BRAIN_ML = (600, 2300)
_OPENING_MM = 3.0  # cuts the bridges to the eyes and the scalp
_SHOWN_BEYOND_MM = 5.0  # a blur's deviation; the picture fades out about twice as far from the brain


@dataclass(frozen=True)
class Brain:
    """`tissue` and `shown` are 0..1 on `grid`. `shown` is the brain with its skull, and never the face."""

    tissue: np.ndarray
    shown: np.ndarray
    grid: Grid

    def extent_mm(self) -> np.ndarray:
        """(3, 2), the least and greatest of each world coordinate."""
        spans = [np.flatnonzero((self.tissue > 0.5).any(tuple({0, 1, 2} - {axis})))[[0, -1]] for axis in range(3)]
        return move_points(self.grid.voxel_to_world, np.array(spans, float))


def find_brain(mri: np.ndarray, mri_grid: Grid, centre: np.ndarray) -> Brain:
    """The largest bright body near `centre`. Where that is not of a brain's size, it is an ellipsoid."""
    grid = upright_grid(centre, _SHAPE, _VOXEL_MM)
    small, small_grid = shrink_to(mri, mri_grid, _VOXEL_MM)
    values = Resampler(PointMapping(np.eye(4)), small_grid, grid)(small)[0]
    x, y, z = (
        ((np.arange(size) - (size - 1) / 2) * _VOXEL_MM / radius) ** 2
        for size, radius in zip(_SHAPE, _RADII_MM, strict=True)
    )
    reach = np.sqrt(x[:, None, None] + y[:, None] + z)
    core = values[(reach < _CORE) & (values > 0)]
    # The skull is dark in every weighting.
    bright = (values > 0.55 * np.median(core)) & (reach < 1) if len(core) else reach < 0
    pieces, count = ndimage.label(blur(bright, _OPENING_MM / _VOXEL_MM) > 0.9)
    largest = pieces == np.bincount(pieces[reach < _CORE], minlength=2)[1:].argmax() + 1
    tissue = (blur(largest, 1.3 * _OPENING_MM / _VOXEL_MM) > 0.06) & bright
    if not count or not _BRAIN_ML[0] < tissue.sum() * _VOXEL_MM**3 / 1000 < _BRAIN_ML[1]:
        tissue = reach < 0.78
    shown = (blur(tissue, _SHOWN_BEYOND_MM / _VOXEL_MM) * 25 - 0.1).clip(0, 1)
    shown = np.maximum(shown, reach < _CORE)
    return Brain(blur(tissue, 0.7), shown, grid)
