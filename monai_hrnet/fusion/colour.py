"""The fused picture that people read. It never passes through brightness, which dims some palettes' hottest colours."""

import numpy as np

from monai_hrnet.intensity.palettes import HEAT, apply_palette


def colour_fusion(mri: np.ndarray, activity: np.ndarray, colours: np.ndarray | None = None) -> np.ndarray:
    """(h, w, 3) uint8 from an MRI, a PET's activity and any `colours` of its own, all in 0..1."""
    anatomy, activity = mri.clip(0, 1)[..., None], activity.clip(0, 1)
    if colours is None:
        # Screen blending: over any anatomy, no channel falls as uptake rises.
        blended = 1 - (1 - 0.55 * anatomy) * (1 - 0.9 * apply_palette(activity, HEAT))
    else:
        # Scaling a colour and adding grey both keep its hue.
        cover = 0.92 * np.minimum(2.5 * activity, 1)[..., None]
        blended = (1 - cover) * 0.7 * anatomy + cover * colours * (0.62 + 0.38 * anatomy)
    return np.rint(255 * blended).astype(np.uint8)
