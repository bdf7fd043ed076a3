"""What the frames, taken together, say about their poses.

In a still head every voxel's curve is a mix of a few shapes, so each frame can be predicted from the others. Motion
breaks that. The fit minimises the volume of the frames' covariance, which needs no model of the tracer, and which
weighs each frame by its own noise.
"""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.alignment.frames.series import Band

_RIDGE = 2e-3  # of each frame's variance: interpolation is never exact
_MOST_SHAPES = 3
_LEAST_SHAPE = 2.0  # times the noise's variance
_TAIL = 4.0  # degrees of freedom: voxels whose curves are unusual, as in a vessel, count for less
_POINTS_PER_SAMPLE = 6.0  # neighbouring points share their noise, and the uptake's own changes


@dataclass(frozen=True)
class Likelihood:
    """Quadratic in the frames' further motions, six to a frame.

    Attributes:
        information: its curvature.
        pull: its downhill slope.
        misfit: each frame's variance that the others don't predict.
        explained: the share that they do.
    """

    information: np.ndarray
    pull: np.ndarray
    misfit: np.ndarray
    explained: np.ndarray


def _precision(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    covariance = ((values * weights) @ values.T / weights.sum()).astype(np.float64)
    return covariance, np.linalg.inv(covariance + np.diag(_RIDGE * np.diag(covariance) + 1e-12))


def likelihood(band: Band, frames: list[int], matrices: list[np.ndarray]) -> Likelihood:
    weights = np.logical_and.reduce([band.is_seen(matrix) for matrix in matrices]).astype(np.float32) + np.float32(1e-9)
    values = np.array([band.values(*pair) for pair in zip(frames, matrices, strict=True)])
    scales = values.std(1, keepdims=True) + np.float32(1e-30)
    values /= scales
    for _ in range(2):
        covariance, precision = _precision(values, weights)
        strangeness = (values * (precision.astype(np.float32) @ values)).sum(0)
        weights = (weights > 1e-6) * (_TAIL + len(frames)) / (_TAIL + strangeness) + np.float32(1e-9)
    covariance, precision = _precision(values, weights)

    # A frame's own gradients are mostly noise, so they come from the few shapes that stand out of it.
    noise = 1 / np.sqrt(np.diag(precision))
    strengths, shapes = np.linalg.eigh(covariance / noise / noise[:, None])
    count = int(np.clip((strengths > _LEAST_SHAPE).sum(), 1, _MOST_SHAPES))
    shapes, trust = shapes[:, -count:], (1 - 1 / strengths[-count:]).clip(1e-3)
    gradients = np.zeros((count, 3, len(weights)), np.float32)
    for n, pair in enumerate(zip(frames, matrices, strict=True)):
        gradients += (trust * shapes[n] / noise[n] / scales[n]).astype(np.float32)[:, None, None] * band.gradients(
            *pair
        )
    slopes = np.concatenate([band.slopes(part) for part in gradients])
    weighted, loadings = slopes * (weights / _POINTS_PER_SAMPLE), shapes * noise[:, None]
    gram = (weighted @ slopes.T).astype(np.float64).reshape(count, 6, count, 6)
    information = np.einsum("ts,tk,sl,kilj->tisj", precision, loadings, loadings, gram, optimize=True)
    residuals = precision @ (values @ weighted.T)
    pull = -np.einsum("tk,tki->ti", loadings, residuals.reshape(len(frames), count, 6))
    misfit = noise**2
    return Likelihood(
        information.reshape(pull.size, -1),
        pull.ravel(),
        misfit * scales[:, 0] ** 2,
        1 - misfit / np.diag(covariance).clip(1e-12),
    )
