"""Reads volumes at other positions, with ITK's conventions: an image ends half a voxel past its last centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from monai_hrnet.compiled import kernel
from monai_hrnet.threads import run_split

_ROW = 256
_kernel = kernel(error_model="numpy")


@njit(inline="always")
def _inside(shape: Any, x: float, y: float, z: float) -> bool:
    return (min(x, y, z) >= -0.5) & (x < shape[0] - 0.5) & (y < shape[1] - 0.5) & (z < shape[2] - 0.5)


@njit(inline="always")
def _bilinear(flat: Any, corner: Any, down: Any, across: Any, b: Any, c: Any) -> Any:
    upper = flat[corner] + c * (flat[corner + across] - flat[corner])
    lower = flat[corner + down] + c * (flat[corner + down + across] - flat[corner + down])
    return upper + b * (lower - upper)


@njit(inline="always")
def _workspace(count: int) -> Any:
    return np.empty((3, count)), (
        np.empty(count, np.uint64),
        np.empty((3, count), np.uint64),
        np.empty((3, count), np.float32),
    )


@_kernel
def _locate(
    positions: np.ndarray, size: int, stride: int, corners: np.ndarray, steps: np.ndarray, shares: np.ndarray
) -> None:
    """Along one axis: adds the lower neighbour to the flat `corners`, with the step to the next and its share."""
    for n in range(len(positions)):
        position = min(positions[n], size - 1.0) if positions[n] > 0 else 0.0  # NaN too
        low = np.floor(position)
        corners[n] += np.uint64(low * stride)
        steps[n] = stride if low < size - 1 else 0
        shares[n] = position - low


@_kernel
def _read_linear(
    volume: np.ndarray, positions: np.ndarray, first: int, last: int, work: Any, values: np.ndarray
) -> None:
    """Positions are (3, n). The neighbours are found for a whole row at once, which becomes vector instructions."""
    (corners, steps, shares), flat, stride = work, volume.reshape(-1), volume.size
    corners[first:last] = 0
    for axis, size in enumerate(volume.shape):
        stride //= size
        _locate(
            positions[axis, first:last],
            size,
            stride,
            corners[first:last],
            steps[axis, first:last],
            shares[axis, first:last],
        )
    for n in range(np.uint64(first), np.uint64(last)):
        value = _bilinear(flat, corners[n], steps[1, n], steps[2, n], shares[1, n], shares[2, n])
        if steps[0, n]:  # never, in a picture
            far = _bilinear(flat, corners[n] + steps[0, n], steps[1, n], steps[2, n], shares[1, n], shares[2, n])
            value += shares[0, n] * (far - value)
        values[n] = value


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
    positions, work = _workspace(_ROW)
    for first in range(start, stop, _ROW):
        count = min(_ROW, stop - first)
        for axis in range(3):
            for n in range(count):
                positions[axis, n] = points[axis, first + n]
        _read_linear(volume, positions, 0, count, work, values[first:])
        for n in range(0 if extend else count):
            if not _inside(volume.shape, positions[0, n], positions[1, n], positions[2, n]):
                values[first + n] = 0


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
    positions, work = _workspace(inside.shape[2])
    x, y, z = positions[0], positions[1], positions[2]
    for i in range(start, stop):
        for j in range(inside.shape[1]):
            first, last, seen = 0, inside.shape[2], inside[i, j]
            for axis in range(3):
                origin, step = matrix[axis, 3] + matrix[axis, 0] * i + matrix[axis, 1] * j, matrix[axis, 2]
                if offsets is None and not extend:
                    first, last = _span(origin, step, volume.shape[axis], first, last)
                for k in range(np.uint64(first), np.uint64(last)):
                    positions[axis, k] = origin + step * k
                    if offsets is not None:
                        positions[axis, k] += offsets[axis][i, j, k]
            row = range(np.uint64(first), np.uint64(last))
            for k in row:
                seen[k] = extend | _inside(volume.shape, x[k], y[k], z[k])
            if has_data is not None:
                for k in row:
                    seen[k] = seen[k] and has_data[int(x[k] + 0.5), int(y[k] + 0.5), int(z[k] + 0.5)]
            if not len(values):
                continue
            found = values[i, j]
            if nearest:
                for k in row:
                    if seen[k]:
                        found[k] = volume[int(x[k] + 0.5), int(y[k] + 0.5), int(z[k] + 0.5)]
            else:
                _read_linear(volume, positions, first, last, work, found)
                for k in row:
                    found[k] = found[k] if seen[k] else 0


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
