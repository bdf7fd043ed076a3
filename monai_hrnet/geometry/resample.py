"""Reads volumes at other positions, with ITK's conventions: an image ends half a voxel past its last centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from monai_hrnet.compiled import kernel
from monai_hrnet.threads import run_split

_kernel = kernel(error_model="numpy")


@njit(inline="always")
def _inside(shape: Any, x: float, y: float, z: float) -> bool:
    return -0.5 <= x < shape[0] - 0.5 and -0.5 <= y < shape[1] - 0.5 and -0.5 <= z < shape[2] - 0.5


@njit(inline="always")
def _neighbours(position: float, size: int) -> Any:
    position = min(max(position, 0.0), size - 1.0)
    low = int(position)
    return np.uint64(low), np.uint64(min(low + 1, size - 1)), np.float32(position - low)


@njit(inline="always")
def _linear(volume: Any, x: float, y: float, z: float) -> Any:
    i0, i1, a = _neighbours(x, volume.shape[0])
    j0, j1, b = _neighbours(y, volume.shape[1])
    k0, k1, c = _neighbours(z, volume.shape[2])
    v00 = volume[i0, j0, k0] + c * (volume[i0, j0, k1] - volume[i0, j0, k0])
    v01 = volume[i0, j1, k0] + c * (volume[i0, j1, k1] - volume[i0, j1, k0])
    near = v00 + b * (v01 - v00)
    if i0 == i1:  # always, in a picture
        return near
    v10 = volume[i1, j0, k0] + c * (volume[i1, j0, k1] - volume[i1, j0, k0])
    v11 = volume[i1, j1, k0] + c * (volume[i1, j1, k1] - volume[i1, j1, k0])
    return near + a * (v10 + b * (v11 - v10) - near)


@njit(inline="always")
def _span(origin: float, step: float, size: int, first: int, last: int) -> Any:
    """Narrows a row to the steps that may lie inside along one axis."""
    if abs(step) < 1e-6:
        return first, last
    ends = (-0.5 - origin) / step, (size - 0.5 - origin) / step
    return int(min(max(first, min(ends) - 1), last)), int(max(min(last, max(ends) + 2), first))


@_kernel
def _read_points(
    start: int, stop: int, volume: np.ndarray, points: np.ndarray, extend: bool, values: np.ndarray
) -> None:
    for n in range(start, stop):
        x, y, z = np.float64(points[0, n]), np.float64(points[1, n]), np.float64(points[2, n])
        values[n] = _linear(volume, x, y, z) if extend or _inside(volume.shape, x, y, z) else 0


@_kernel
def _read_grid(
    start: int,
    stop: int,
    volume: np.ndarray,
    matrix: np.ndarray,
    offsets: tuple[np.ndarray, ...] | None,
    has_data: np.ndarray | None,
    nearest: bool,
    extend: bool,
    values: np.ndarray,
    inside: np.ndarray,
) -> None:
    (xi, xj, xk, x0), (yi, yj, yk, y0), (zi, zj, zk, z0) = matrix[0], matrix[1], matrix[2]
    for i in range(start, stop):
        for j in range(inside.shape[1]):
            x_row, y_row, z_row = x0 + xi * i + xj * j, y0 + yi * i + yj * j, z0 + zi * i + zj * j
            first, last = 0, inside.shape[2]
            if offsets is None and not extend:
                first, last = _span(x_row, xk, volume.shape[0], first, last)
                first, last = _span(y_row, yk, volume.shape[1], first, last)
                first, last = _span(z_row, zk, volume.shape[2], first, last)
            for k in range(first, last):
                x, y, z = x_row + xk * k, y_row + yk * k, z_row + zk * k
                if offsets is not None:
                    x, y, z = x + offsets[0][i, j, k], y + offsets[1][i, j, k], z + offsets[2][i, j, k]
                if extend or _inside(volume.shape, x, y, z):
                    if has_data is not None and not has_data[int(x + 0.5), int(y + 0.5), int(z + 0.5)]:
                        continue
                    inside[i, j, k] = True
                    if not len(values):
                        continue
                    if nearest:
                        values[i, j, k] = volume[int(x + 0.5), int(y + 0.5), int(z + 0.5)]
                    else:
                        values[i, j, k] = _linear(volume, x, y, z)


def is_reversed(volume: np.ndarray) -> bool:
    """Whether it is in NIfTI's order. Walking such a volume backwards saves a transposing copy."""
    return volume.flags.f_contiguous and not volume.flags.c_contiguous


def read_points(volume: np.ndarray, points: np.ndarray, extend: bool = False) -> np.ndarray:
    """Trilinear values at (3, ...) voxel positions. Outside they are 0, or with `extend` the nearest edge's."""
    if is_reversed(volume):
        volume, points = volume.T, points[::-1]
    flat = np.ascontiguousarray(points.reshape(3, -1), np.float32)
    values = np.empty(flat.shape[1], np.float32)
    run_split(
        _read_points, len(values), 8 * len(values), np.ascontiguousarray(volume, np.float32), flat, extend, values
    )
    return values.reshape(points.shape[1:])


def read_grid(
    volume: np.ndarray,
    matrix: np.ndarray,
    shape: Sequence[int],
    offsets: np.ndarray | None = None,
    nearest: bool = False,
    extend: bool = False,
    has_data: np.ndarray | None = None,
    only_where: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The volume on a grid of `shape`, and where it has data.

    Output voxel v reads input voxel `matrix` @ v + `offsets`[:, v]. Linear interpolation gives float32.
    Where the nearest voxel is not in `has_data`, which doesn't go with `extend`, there is nothing to read.
    With `only_where` the values are left empty.
    """
    # The output is filled in NIfTI's order, last axis outermost, so that it is written without a copy.
    matrix, order = matrix[:, [2, 1, 0, 3]], (0, 1, 2)
    if is_reversed(volume):
        volume, matrix, order = volume.T, matrix[[2, 1, 0, 3]], (2, 1, 0)
        has_data = None if has_data is None else has_data.T
    has_data = None if has_data is None else np.ascontiguousarray(has_data)
    parts = None if offsets is None else tuple(np.ascontiguousarray(offsets[axis].T, np.float32) for axis in order)
    # float64 holds every label exactly, and keeps the compiled variants few.
    source = np.ascontiguousarray(volume, np.float64 if nearest and volume.dtype.itemsize > 2 else np.float32)
    values, inside = np.zeros((0, 0, 0) if only_where else shape[::-1], source.dtype), np.zeros(shape[::-1], bool)
    matrix = np.ascontiguousarray(matrix, np.float64)
    run_split(
        _read_grid, len(inside), 8 * inside.size, source, matrix, parts, has_data, nearest, extend, values, inside
    )
    return (values.astype(volume.dtype, copy=False) if nearest else values).T, inside.T
