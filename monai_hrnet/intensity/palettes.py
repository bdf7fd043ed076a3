"""Known palettes: (n, 3) colours in 0..1, from no activity to the most."""

import numpy as np

HEAT = np.array([[0, 0, 0], [0.45, 0, 0], [0.9, 0.15, 0], [1, 0.55, 0], [1, 0.9, 0.15], [1, 1, 0.8]])


def apply_palette(levels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(palette))
    return np.stack([np.interp(levels, stops, channel) for channel in palette.T], -1)


def invert_palette(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """The level of the nearest palette entry to each of (..., 3) `colours`."""
    from scipy.spatial import KDTree

    return KDTree(palette).query(colours)[1] / (len(palette) - 1)
