"""The likeliest path of a head, which lies still or drifts, and now and then jumps."""

import numpy as np

_TAIL = 1.0  # degrees of freedom of a step: few, so that a jump costs little more than a twitch
_LEAST_STEP_MM = 0.004  # in a minute
_ROUNDS = 40


def smooth_path(information: np.ndarray, target: np.ndarray, minutes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (frames, 6) motions about their mean, and their covariance.

    The data's cost is ½ xᵀ·information·x − targetᵀ·x. A path is a steady drift plus a step between each two frames.
    How large the drift and the usual step are is learned from the scan itself, so a still head gets neither.
    """
    count, gaps = len(minutes), np.diff(minutes).clip(0.01)
    drift = (minutes - minutes[0]) / gaps.sum()
    basis = np.kron(np.column_stack([np.tri(count, count - 1, -1), drift]), np.eye(6))
    # The frames say nothing about where they all lie together, so that is left out.
    centring = np.kron(np.eye(count) - 1 / count, np.eye(6))
    design = centring @ basis
    curvature, pull = design.T @ information @ design, design.T @ target
    variances = np.full(count, 25.0)
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(curvature + np.diag(np.repeat(1 / variances, 6)))
        parts = covariance @ pull
        sizes = np.square(parts).reshape(count, 6).sum(1)
        # How many of each part's six numbers the data decide, as MacKay has it.
        decided = (6 - np.diag(covariance).reshape(count, 6).sum(1) / variances).clip(1e-3)
        usual = max(float(np.median(sizes[:-1] / decided[:-1] / gaps)), _LEAST_STEP_MM**2)
        variances[:-1] = (sizes[:-1] + _TAIL * usual * gaps) / (decided[:-1] + _TAIL)
        variances[-1] = sizes[-1] / (decided[-1] + _TAIL) + _LEAST_STEP_MM**2
    return (design @ parts).reshape(count, 6), design @ covariance @ design.T
