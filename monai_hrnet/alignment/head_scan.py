"""Prepares a head scan for slicing, and finds roughly where its brain is."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.alignment.windows import Canvas
from monai_hrnet.geometry.filters import blur, shrink_to
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.intensity.normalise import signal_window
from monai_hrnet.io.image import Image

WINDOW_PIXEL_MM = 1.75
BRAIN_RADII_MM = np.array([68, 85, 70])
_CROWN_AREA_MM2 = 1500
_BRAIN_SLAB_MM = 120
_BRAIN_BLUR_MM = 30.0
_LARGE_VOXELS = 2**26


def _has_signal(values: np.ndarray) -> np.ndarray:
    return values >= 0.4 * np.median(values[values >= min(values.mean(), values.max())])


def centre_under_crown(solid: np.ndarray, grid: Grid, up: np.ndarray) -> np.ndarray:
    """The middle of the top of `solid`, which is (3, n) voxels of `grid`, however much neck or body was scanned."""
    heights, voxel_volume = up @ solid, abs(np.linalg.det(grid.voxel_to_world))
    crown = np.sort(heights)[::-1][min(int(5 * _CROWN_AREA_MM2 / voxel_volume), len(heights) // 10)]
    return solid[:, heights > crown - _BRAIN_SLAB_MM].mean(1)


@dataclass(frozen=True)
class HeadScan:
    """`solid` is (3, n) points that have signal, and `centre` is the middle of those under the crown."""

    canvas: Canvas
    solid: np.ndarray
    centre: np.ndarray
    thumbnail: Canvas

    def _peak_of(self, values: np.ndarray) -> np.ndarray:
        # Without the padding, whatever touches the edge would be taken to go on beyond it.
        margins = np.ceil(2 * _BRAIN_BLUR_MM / self.thumbnail.grid.spacing_mm).astype(int).clip(1, 32)
        smooth = blur(np.pad(values, margins[:, None]), (_BRAIN_BLUR_MM / self.thumbnail.grid.spacing_mm).clip(0, 16))
        index = np.array(np.unravel_index(smooth.argmax(), smooth.shape), float) - margins
        return move_points(self.thumbnail.grid.voxel_to_world, index)

    def brightest_region(self) -> np.ndarray:
        """Where a brain-sized ball holds the most signal."""
        return self._peak_of(self.thumbnail.channels[0])

    def widest_region(self) -> np.ndarray:
        """Where a brain-sized ball holds the most head, however that lies."""
        return self._peak_of(_has_signal(self.thumbnail.channels[0]))


def prepare_head(image: Image, is_pet: bool) -> HeadScan:
    """An MRI's zeros are mostly air that was masked, so only a PET is asked where it has data."""
    values, grid = image.reference, image.grid
    has_data = shrink_to(image.has_data.view(np.uint8), grid, 4.0) if is_pet and image.has_data is not None else None
    low, high = signal_window(values)
    if values.size > _LARGE_VOXELS:  # clipping would take a whole copy
        values, grid = shrink_to(values, grid, 1.3)
    values = np.clip(values, np.float32(low), np.float32(high), dtype=np.float32)
    if low:
        values -= np.float32(low)
    values, grid = shrink_to(values, grid, 2.6 if is_pet else 1.3)
    if is_pet:
        # Modern reconstructions are sharper and noisier than any that the network needs.
        values = blur(values, 1.2 / grid.spacing_mm)
    oversample = 2 if grid.spacing_mm.min() < 0.75 * WINDOW_PIXEL_MM else 1

    small, small_grid = shrink_to(values, grid, 5.0)
    solid = move_points(small_grid.voxel_to_world, np.argwhere(_has_signal(small)).T.astype(float))
    centre = centre_under_crown(solid, small_grid, np.array([0, 0, 1.0]))
    return HeadScan(Canvas([values], grid, False, oversample, has_data), solid, centre, Canvas([small], small_grid))


def slice_window(centre: np.ndarray, axis: int, size: int, variant: int = 0) -> Grid:
    """A square through `centre`, normal to a world axis. The four variants are mirror images, whose biases cancel."""
    first, second = np.delete(np.eye(3), axis, 0) * [[(-1) ** variant], [(-1) ** (variant // 2)]]
    pixel_mm = WINDOW_PIXEL_MM * 128 / size
    matrix = np.eye(4)
    matrix[:3] = np.column_stack(
        [first * pixel_mm, second * pixel_mm, np.eye(3)[axis], centre - (first + second) * pixel_mm * (size - 1) / 2]
    )
    return Grid((size, size, 1), matrix)
