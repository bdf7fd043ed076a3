"""A picture's channels as a network takes them."""

import numpy as np
import torch
from torch import Tensor

from monai_hrnet.intensity.normalise import luminance
from monai_hrnet.intensity.unmap import unmap_colours

_GREY_TOLERANCE = 0.04  # JPEG and scanners leave a little colour in grey pictures


def is_coloured(planes: np.ndarray) -> bool:
    """Whether (channels, h, w) holds more than shades of grey."""
    if len(planes) < 3:
        return False
    thinned = planes[:3, ::4, ::4].astype(np.float32)
    return bool((np.ptp(thinned, axis=0) > _GREY_TOLERANCE * thinned.max()).mean() > 0.005)


def grey_levels(planes: np.ndarray) -> np.ndarray:
    """(channels, h, w) as float32 (h, w), ignoring any alpha."""
    grey = luminance(np.moveaxis(planes[:3], 0, -1)) if len(planes) >= 3 else planes[0]
    return grey.astype(np.float32, copy=False)


def activity_levels(planes: np.ndarray) -> np.ndarray:
    """(h, w) levels that rise with a PET's activity, whether it is shown in colour, on black or on white."""
    if is_coloured(planes):
        rgb = np.moveaxis(planes[:3], 0, -1)
        return unmap_colours(rgb if rgb.dtype == np.uint8 else (rgb.clip(0) * (255 / rgb.max())).astype(np.uint8))
    grey = grey_levels(planes)
    rim = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    on_white = rim - grey.min() > 4 * (grey.max() - rim)
    return grey.max() - grey if on_white else grey


def network_channels(planes: np.ndarray, channels: int, is_pet: bool = False) -> Tensor:
    """(1, 1 or 3, h, w) float32, in any units."""
    if is_pet:
        planes = activity_levels(planes)[None]
    elif channels == 1 or len(planes) < 3:
        planes = grey_levels(planes)[None]
    return torch.from_numpy(np.array(planes[None, :3], np.float32, order="C"))
