"""Parallel projections of axial slices, and their filtered back-projection."""

from functools import lru_cache

import numpy as np
from scipy import fft, sparse


@lru_cache(maxsize=4)
def _projector(width: int, depth: int, views: int) -> sparse.csr_array:
    """(views × bins, pixels). Each pixel is shared between its two nearest bins."""
    bins = int(np.hypot(width, depth)) + 3
    x, y = (np.indices((width, depth)).reshape(2, -1).T - (np.array([width, depth]) - 1) / 2).T
    angles = np.pi * (np.arange(views)[:, None] + 0.5) / views
    position = x * np.cos(angles) + y * np.sin(angles) + (bins - 1) / 2
    below = np.floor(position).astype(int)
    rows = below + bins * np.arange(views)[:, None]
    weights = np.concatenate([below + 1 - position, position - below]).astype(np.float32)
    places = np.concatenate([rows, rows + 1]).ravel(), np.tile(np.arange(x.size), 2 * views)
    return sparse.csr_array((weights.ravel(), places), (views * bins, x.size))


def project(volume: np.ndarray, views: int) -> np.ndarray:
    """Sums along rays, in voxels, as (views, bins, slices)."""
    width, depth, slices = volume.shape
    return (_projector(width, depth, views) @ volume.reshape(-1, slices)).reshape(views, -1, slices)


def back_project(sinogram: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The volume of `shape` that has these projections, with the streaks that few or noisy views leave."""
    views, bins, slices = sinogram.shape
    length = fft.next_fast_len(2 * bins, real=True)
    # The ramp is built from its samples in space, which keeps the volume's mean level.
    offsets = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(offsets == 0, 0.25, -(offsets % 2) / (np.pi * offsets.clip(1)) ** 2)
    ramp = fft.rfft(kernel).real.astype(np.float32)
    filtered = fft.irfft(fft.rfft(sinogram, length, 1) * ramp[:, None], length, 1)[:, :bins]
    volume = _projector(shape[0], shape[1], views).T @ filtered.reshape(-1, slices)
    return volume.reshape(shape) * np.float32(np.pi / views)
