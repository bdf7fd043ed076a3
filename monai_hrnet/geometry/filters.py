"""Smoothing and shrinking of volumes."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from monai_hrnet.compiled import kernel
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.resample import is_reversed

FWHM_PER_SIGMA = 2.3548


@kernel(fastmath=True)
def _blur(volume: np.ndarray, first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """All three passes for one plane at a time, so that they run in cache."""
    planes, rows, columns = volume.shape
    result = np.zeros_like(volume)
    plane, reach = np.empty((rows, columns), np.float32), len(third) // 2
    line = np.empty(columns + 2 * reach, np.float32)
    middle = line[reach : reach + columns]
    for i in range(planes):
        plane[:] = 0
        for tap, weight in enumerate(first):
            _add_scaled(plane.ravel(), volume[min(max(i + tap - len(first) // 2, 0), planes - 1)].ravel(), weight)
        for j in range(rows):
            middle[:] = 0
            for tap, weight in enumerate(second):
                _add_scaled(middle, plane[min(max(j + tap - len(second) // 2, 0), rows - 1)], weight)
            line[:reach], line[reach + columns :] = middle[0], middle[-1]
            for tap, weight in enumerate(third):
                _add_scaled(result[i, j], line[tap:], weight)
    return result


@njit(inline="always", fastmath=True)
def _add_scaled(total: np.ndarray, values: np.ndarray, weight: float) -> None:
    for k in range(len(total)):
        total[k] += weight * values[k]


def blur(volume: np.ndarray, sigma: float | Sequence[float] | np.ndarray) -> np.ndarray:
    """A Gaussian blur with `sigma` in voxels and the edges repeated; several times faster than SciPy's."""
    kernels = []
    for width in np.maximum(np.broadcast_to(sigma, 3), 1e-3):
        reach = int(3 * width + 0.5)
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        kernels.append((weights / weights.sum()).astype(np.float32))
    if is_reversed(volume) or volume.shape[2] == 1:  # the kernel is quick only along long, unbroken rows
        return _blur(np.ascontiguousarray(volume.T, np.float32), *kernels[::-1]).T
    return _blur(np.ascontiguousarray(volume, np.float32), *kernels)


def shrink(volume: np.ndarray, factors: int | Sequence[int] | np.ndarray = 2) -> np.ndarray:
    """The mean of each block of voxels, in float32. Planes left over at the far ends are dropped."""
    factors = np.broadcast_to(factors, volume.ndim)
    for axis in np.argsort(volume.strides)[::-1]:
        factor, before = int(factors[axis]), (slice(None),) * axis
        parts = [volume[(*before, slice(i, volume.shape[axis] // factor * factor, factor))] for i in range(factor)]
        volume = parts[0]
        for part in parts[1:]:
            volume = np.add(volume, part, dtype=np.float32)
    return np.divide(volume, np.float32(np.prod(factors)), dtype=np.float32)


def shrink_to(values: np.ndarray, grid: Grid, voxel_mm: float) -> tuple[np.ndarray, Grid]:
    """By whole factors, to voxels of at most `voxel_mm`."""
    factors = np.clip((voxel_mm / grid.spacing_mm).astype(int), 1, np.maximum(np.array(grid.shape) // 2, 1))
    return (shrink(values, factors), grid.shrunk(factors)) if factors.max() > 1 else (values, grid)


def weighted_blur(sums: np.ndarray, weights: np.ndarray, sigma: float | np.ndarray, doubt: float) -> np.ndarray:
    """Local means from weighted `sums`. They fade to 0 where the weight falls to `doubt` times its usual."""
    support = blur(weights, sigma)
    typical = float(np.square(support).sum() / (support.sum() + 1e-30))
    return blur(sums, sigma) / (support + np.float32(doubt * typical + 1e-30))
