"""Random choices, fields and shapes."""

from collections.abc import Sequence

import numpy as np


def white_noise(random: np.random.RandomState, shape: Sequence[int]) -> np.ndarray:
    """In float32, by NumPy's newer generator, which is several times quicker."""
    return np.random.default_rng(random.randint(2**31)).standard_normal(tuple(shape), np.float32)


def log_uniform(random: np.random.RandomState, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def smooth_noise(random: np.random.RandomState, shape: Sequence[int], scale: float) -> np.ndarray:
    """Noise of unit variance whose features are about `scale` voxels wide."""
    matrices = []
    for size in shape:
        knots = np.arange(-scale, size + scale, scale) + random.uniform(0, scale)
        bumps = np.exp(-np.minimum(((np.arange(size)[:, None] - knots) / (0.8 * scale)) ** 2, 20))
        matrices.append(bumps / np.linalg.norm(bumps, axis=1, keepdims=True))
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    values = random.standard_normal([matrix.shape[1] for matrix in matrices]).astype(np.float32)
    return (first @ (second @ (values @ third.T)).reshape(len(values), -1)).reshape(shape)


def ellipsoid(
    shape: Sequence[int], centre: Sequence[float] | np.ndarray, radii: Sequence[float] | np.ndarray
) -> np.ndarray:
    """The squared distance from `centre`, in units of `radii`: under 1 inside."""
    x, y, z = (
        np.square((np.arange(size) - middle) / radius).astype(np.float32)
        for size, middle, radius in zip(shape, centre, radii, strict=True)
    )
    return x[:, None, None] + y[:, None] + z


def pick(random: np.random.RandomState, shares: dict[str, float]) -> str:
    return str(random.choice(list(shares), p=list(shares.values())))
