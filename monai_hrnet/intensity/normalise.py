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


def luminance(rgb: np.ndarray) -> np.ndarray:
    """Brightness of (..., 3) colours, by ITU-R BT.601."""
    return rgb @ np.array([0.299, 0.587, 0.114], np.result_type(rgb.dtype, np.float32))
