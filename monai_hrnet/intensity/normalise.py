"""The intensities that the network sees. Outputs never pass through here."""

import numpy as np
import torch
from torch import Tensor

_SAMPLES = 4096
_CEILING = 1.5  # leaves hot spots visible without letting one voxel swamp the rest


def robust_window(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends, (n,) each, of the rows of (n, values): the 2nd and 99.5th percentiles."""
    ordered = np.sort(values[:, :: (values.shape[1] // _SAMPLES) | 1], axis=1)
    count = ordered.shape[1]
    low, high = ordered[:, count // 50], ordered[:, count - 1 - count // 200]
    return low, np.where(high > low, high, values.max(axis=1))


def normalise(images: Tensor) -> Tensor:
    """Scales each image of a batch, whatever its units, to about 0..1."""
    window = robust_window(images.detach().flatten(1).cpu().numpy())
    low, high = (torch.from_numpy(end).to(images).view(-1, *[1] * (images.ndim - 1)) for end in window)
    return ((images - low) / (high - low).clamp_min(1e-30)).clamp(0, _CEILING)


def stack_pair(fixed: Tensor, moving: Tensor, channels: int) -> Tensor:
    """The network's input, (2 × channels, h, w), from two (1, 1 or channels, h, w) pictures in any units."""
    return torch.cat([normalise(picture)[0].expand(channels, -1, -1) for picture in (fixed, moving)])


def luminance(rgb: np.ndarray) -> np.ndarray:
    """Brightness of (..., 3) colours, by ITU-R BT.601."""
    return rgb @ np.array([0.299, 0.587, 0.114], np.result_type(rgb.dtype, np.float32))


def thinned(values: np.ndarray, count: int = 50_000) -> np.ndarray:
    """About `count` values from all over an image."""
    step = max(1, int((values.size / count) ** (1 / values.ndim)))
    return values[(slice(step // 2, None, step),) * values.ndim].ravel()


def signal_window(values: np.ndarray) -> tuple[float, float]:
    """A scan's background level, and a ceiling that only stray voxels and very hot spots pass."""
    some = thinned(values).astype(np.float32)
    # Negative values are noise or padding, unless the whole image lies there.
    low = max(float(np.percentile(some, 2)), 0.0 if (some > 0).mean() > 0.005 else -np.inf)
    above = np.minimum(some, np.percentile(some, 99.7)) - low
    signal = above[above > max(above.clip(0).mean(), 0)]
    return low, low + 3 * float(np.percentile(signal, 90)) if len(signal) else float(values.max())


def to_grey_levels(values: np.ndarray, is_picture: bool) -> np.ndarray:
    """uint8. Values that are grey levels already are kept; any others get one window for the whole image."""
    if values.dtype == np.uint8:
        return values
    low, high = values.min(), values.max()
    if (
        low >= 0
        and high < 255.5
        and ((is_picture and high > 64) or (high > 1 and np.array_equal(values, np.rint(values))))
    ):
        return np.rint(values).astype(np.uint8)
    low, high = display_window(values)
    return np.rint(
        (np.clip(values, low, high, dtype=np.float32) - np.float32(low)) * np.float32(255 / (high - low))
    ).astype(np.uint8)


def display_window(values: np.ndarray, percentile: float = 99.9) -> tuple[float, float]:
    low, some = signal_window(values)[0], thinned(values, 500_000)
    high = float(np.percentile(some[some > low], percentile)) if (some > low).any() else float(values.max())
    return low, max(high, low + 1e-30)
