"""Least-squares fits of rigid and affine motions to measured displacements."""

import numpy as np

from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.mapping import Field, PointMapping

_GENERATORS = np.array([np.cross(axis, np.eye(3)).T for axis in np.eye(3)])  # of rotations about x, y and z


def rotation_about(vector: np.ndarray) -> np.ndarray:
    """The 3×3 rotation whose axis and angle, in radians, are `vector`'s direction and length."""
    angle, cross = np.linalg.norm(vector), np.tensordot(vector, _GENERATORS, 1)
    return np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross


def about_centre(linear: np.ndarray, shift: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The 4×4 matrix that applies `linear` about `centre` and then shifts."""
    matrix = translation(centre + shift - linear @ centre)
    matrix[:3, :3] = linear
    return matrix


def _robust(weights: np.ndarray, misfit: np.ndarray, previous: np.ndarray) -> np.ndarray:
    return weights / (1 + np.square(misfit / (1.5 * (previous @ misfit) / previous.sum() + 1e-6)))


def fit_picture(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, grid: Grid, transform: str
) -> PointMapping:
    """The `rigid`, `affine` or `hybrid` mapping for `targets` of the `points` of a flat `grid`."""
    points, flat_targets, weights = points.reshape(3, -1), targets.reshape(3, -1), weights.ravel() + 1e-12
    matrix = fit_in_plane(points, flat_targets, weights, transform == "rigid")
    if transform == "hybrid":
        residual = flat_targets - move_points(matrix, points)
        return PointMapping(matrix, Field(residual.reshape(3, *grid.shape).astype(np.float32), grid))
    robust = weights
    for _ in range(2):
        robust = _robust(weights, np.linalg.norm(flat_targets - move_points(matrix, points), axis=0), robust)
        matrix = fit_in_plane(points, flat_targets, robust, transform == "rigid")
    return PointMapping(matrix)


def fit_in_plane(points: np.ndarray, targets: np.ndarray, weights: np.ndarray, rigid: bool) -> np.ndarray:
    """The 4×4 matrix that best takes (3, n) `points` to `targets`, and leaves z alone."""
    weights = (weights + 1e-12) / (weights + 1e-12).sum()
    source_centre, target_centre = points[:2] @ weights, targets[:2] @ weights
    source = points[:2] - source_centre[:, None]
    cross = (targets[:2] - target_centre[:, None]) * weights @ source.T
    linear = np.eye(3)
    if rigid:
        linear = rotation_about(np.array([0, 0, np.arctan2(cross[1, 0] - cross[0, 1], np.trace(cross))]))
    else:
        spread = source * weights @ source.T
        ridge = 1e-9 * (1 + np.trace(spread)) * np.eye(2)
        linear[:2, :2] = (cross + ridge) @ np.linalg.inv(spread + ridge)
    return about_centre(linear, np.r_[target_centre - source_centre, 0], np.r_[source_centre, 0])


def fit_from_slices(
    points: np.ndarray, axes: np.ndarray, shifts: np.ndarray, weights: np.ndarray, rigid: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """One small 3D motion from displacements that are each known along two directions only.

    Args:
        points: (n, 3).
        axes: (n, 2, 3), the unit directions of each point's slice.
        shifts: (n, 2) along them.
        weights: (n,). Outliers are weighted down further.

    Returns:
        The 4×4 motion, and each point's distance from it.
    """
    weights = (weights + 1e-12) / (weights + 1e-12).sum()
    centre = weights @ points
    lever = (points - centre)[:, None] / 100  # keeps the parameters of one size
    turning = np.cross(lever, axes) if rigid else (axes[..., None] * lever[:, :, None]).reshape(-1, 2, 9)
    design = np.concatenate([axes, turning], 2).reshape(2 * len(points), -1)
    robust = weights
    for _ in range(4):
        weighted = design.T * np.repeat(robust / robust.sum(), 2)
        solution = np.linalg.solve(weighted @ design + 1e-6 * np.eye(design.shape[1]), weighted @ shifts.ravel())
        misfit = np.linalg.norm((design @ solution).reshape(-1, 2) - shifts, axis=1)
        robust = _robust(weights, misfit, robust)
    linear = rotation_about(solution[3:] / 100) if rigid else np.eye(3) + solution[3:].reshape(3, 3) / 100
    return about_centre(linear, solution[:3], centre), misfit
