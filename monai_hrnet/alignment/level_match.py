"""How much of a PET slice's detail follows the MRI's levels: evidence that owes nothing to the network's features."""

from itertools import pairwise

import numpy as np

from monai_hrnet.geometry.filters import blur

_LEVELS = 5  # steps of the MRI's brightness, each of which may have its own activity
_BLUR_PX, _NOISE_PX, _DETAIL_PX, _OUTLINE_PX = 1.2, 0.6, 1.5, 3.0  # of a window of 128
_SIGNAL_LEVELS = (0.25, 0.42)  # between which a pixel of the PET begins to count
_LEAST_PIXELS = 60


def brightness_steps(values: np.ndarray, top: float) -> list[np.ndarray]:
    """Ramps from 0 to 1, whose weighted sums are the piecewise linear functions of `values`."""
    knots = np.linspace(0, top + 1e-20, _LEVELS + 1, dtype=np.float32)
    return [(values.clip(low, high) - low) / (high - low) for low, high in pairwise(knots)]


def least_squares(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The coefficients of (terms, n) for (..., n)."""
    terms = terms.astype(np.float64)
    return np.linalg.lstsq(terms @ terms.T, terms @ values.T, rcond=1e-8)[0].T


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / np.sqrt(float(first @ first) * float(second @ second) + 1e-30))


def level_match(mri: np.ndarray, pet: np.ndarray) -> float:
    """For two aligned and normalised (size, size) pictures."""

    def smooth(values: np.ndarray, px: float) -> np.ndarray:
        return blur(values[None], np.array([0, px, px]) * len(mri) / 128)[0]

    low, high = _SIGNAL_LEVELS
    weights = ((smooth(pet, _OUTLINE_PX) - low) / (high - low)).clip(0, 1)
    used = weights > 0
    if used.sum() < _LEAST_PIXELS:
        return 0.0
    support, roots = smooth(weights, _DETAIL_PX) + 1e-3, np.sqrt(weights[used])

    def detail(values: np.ndarray) -> np.ndarray:
        return (values - smooth(values * weights, _DETAIL_PX) / support)[used] * roots

    steps = brightness_steps(mri, np.percentile(mri[used], 99))
    terms, activity = np.stack([detail(smooth(step, _BLUR_PX)) for step in steps]), detail(smooth(pet, _NOISE_PX))
    return correlation(least_squares(terms, activity) @ terms, activity)
