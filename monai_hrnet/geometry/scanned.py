"""Finds the scanned field of a volume whose unscanned part is stored as zeros."""

import numpy as np

from monai_hrnet.compiled import kernel
from monai_hrnet.geometry.filters import blur

_RAMP = 0.75  # a rim this much dimmer than the voxels behind it has been blended with the zeros
_LEAST_RIM = 100  # bright voxels


@kernel()
def _lower_envelope(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The greatest convex function under `values`, at each row from the first of `rows` to the last."""
    corners, count = np.empty(len(rows), np.int64), 0
    for n in range(len(rows)):
        while count >= 2:
            a, b = corners[count - 2], corners[count - 1]
            if (values[b] - values[a]) * (rows[n] - rows[a]) < (values[n] - values[a]) * (rows[b] - rows[a]):
                break
            count -= 1
        corners[count] = n
        count += 1
    return np.interp(np.arange(rows[0], rows[-1] + 1), rows[corners[:count]], values[corners[:count]])


@kernel()
def _fill_hulls(planes: np.ndarray, filled: np.ndarray) -> None:
    height, width = planes.shape[1:]
    rows, firsts, lasts = np.empty(height, np.int64), np.empty(height), np.empty(height)
    for k in range(len(planes)):
        count = 0
        for row in range(height):
            first, last = 0, width - 1
            while first < width and not planes[k, row, first]:
                first += 1
            while last > first and not planes[k, row, last]:
                last -= 1
            if first < width:
                rows[count], firsts[count], lasts[count] = row, first, -last
                count += 1
        if count:
            left, right = _lower_envelope(rows[:count], firsts[:count]), -_lower_envelope(rows[:count], lasts[:count])
            for n in range(len(left)):
                filled[k, rows[0] + n, int(np.ceil(left[n] - 1e-6)) : int(right[n] + 1e-6) + 1] = True


def scanned_field(is_nonzero: np.ndarray) -> np.ndarray:
    """Each slice's convex hull. A scanner's field is convex, so zeros inside it are measurements."""
    filled = np.zeros(is_nonzero.shape[::-1], bool)
    _fill_hulls(np.ascontiguousarray(is_nonzero.T), filled)
    return filled.T


def _rim(field: np.ndarray) -> np.ndarray:
    inner = field.copy(order="K")
    for axis in range(3):
        ahead, behind = ((slice(None),) * axis + (part,) for part in (slice(1, None), slice(-1)))
        inner[ahead] &= field[behind]
        inner[behind] &= field[ahead]
    return field & ~inner


def without_blended_rim(field: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Reslicing blends the field's last voxels with the zeros beyond, which would lower any mean over them."""
    rim = _rim(field)
    sample = np.abs(values[::3, ::3, ::3])
    behind = _rim(field & ~rim)
    bright = behind & (values > 0.3 * np.percentile(sample, 99))
    if bright.sum() < _LEAST_RIM:
        return field
    nearby = blur(values * bright, 0.6)[rim], blur(bright, 0.6)[rim]
    facing = nearby[1] > 0.1
    is_blended = facing.any() and (values[rim][facing] * nearby[1][facing]).sum() < _RAMP * nearby[0][facing].sum()
    return field & ~rim if is_blended else field


def extended(values: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """With the data carried one voxel past its edge, so that interpolation there blends in nothing else."""
    sigma = 0.45 * (np.array(values.shape) > 1)
    known = np.where(has_data, values, 0).astype(np.float32, copy=False)
    return np.where(has_data, known, blur(known, sigma) / np.maximum(blur(has_data, sigma), np.float32(1e-9)))
