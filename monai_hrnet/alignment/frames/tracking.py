"""Follows the head roughly from frame to frame, however far it jumps."""

import numpy as np

from monai_hrnet.alignment.frames.series import Band, motion_matrix

_STEPS, _CONVERGED_MM = 25, 0.1
_MEMORY = 0.6  # of the template, kept at each frame; uptake changes slowly, and noise averages out
_LEAST_CORRELATION = 0.5  # below this a frame shows no head, and keeps its neighbour's pose


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))


def _fit(
    band: Band, frame: int, matrix: np.ndarray, template: np.ndarray, slopes: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Gauss-Newton, with the frame's gain and offset free."""
    design = np.vstack([slopes, template, np.ones_like(template)]).astype(np.float64)
    for _ in range(_STEPS):
        seen = design * (known & band.is_seen(matrix))
        solution = np.linalg.lstsq(seen @ design.T, seen @ band.values(frame, matrix), rcond=1e-10)[0]
        if solution[6] <= 0:
            break
        step = -solution[:6] / solution[6]
        step *= min(1, 8 / (np.linalg.norm(step) + 1e-9))
        matrix = matrix @ motion_matrix(step, band.centre)
        if np.linalg.norm(step) < _CONVERGED_MM:
            break
    return matrix


def track(band: Band, first: int) -> list[np.ndarray]:
    """Each frame's matrix from the `first` frame's points, going outwards from it."""
    matrices = [np.eye(4)] * len(band.volumes)
    for frames in (range(first, len(matrices)), range(first, -1, -1)):
        matrix, known = np.eye(4), band.is_seen(np.eye(4))
        template, gradients = np.zeros(len(known), np.float32), np.zeros((3, len(known)), np.float32)
        for frame in frames:
            found = matrix if frame == first else _fit(band, frame, matrix, template, band.slopes(gradients), known)
            values = band.values(frame, found)
            if frame == first or _correlation(values, template) > _LEAST_CORRELATION:
                matrix, scale = found, 1 / (values.std() + np.float32(1e-30))
                template = _MEMORY * template + scale * values
                gradients = _MEMORY * gradients + scale * band.gradients(frame, matrix)
            matrices[frame] = matrix
    return matrices
