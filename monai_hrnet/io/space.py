"""Builds grids from what headers say, and converts between our RAS and ITK's LPS."""

from collections.abc import Sequence

import numpy as np

from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.geometry.grid import Grid, translation

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # RAS to LPS, and back


def checked_grid(name: str, shape: Sequence[int], voxel_to_world: np.ndarray) -> Grid:
    """`shape` has two or three sizes."""
    matrix = np.array(voxel_to_world, np.float64)
    if len(shape) == 2 and not matrix[2, :2].any():
        matrix[:3, 2:] = [[0, matrix[0, 3]], [0, matrix[1, 3]], [1, 0]]
        dimensions = 2
    else:
        dimensions = 3
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix[:3, :3]) > 1e6:
        raise InputError(f"{name}: the header's voxel size or orientation is zero or not a number.")
    sizes = tuple(int(size) for size in (*shape, 1)[:3])
    if sum(size > 1 for size in sizes) < 2:
        raise InputError(f"{name}: a size of {'×'.join(map(str, sizes))} is neither a picture nor a volume.")
    return Grid(sizes, matrix, dimensions)


def from_itk(origin: Sequence[float], spacing: Sequence[float], direction: Sequence[float]) -> np.ndarray:
    """The voxel-to-world matrix of an ITK image's first two or three axes."""
    axes = min(len(origin), 3)
    matrix = np.eye(4)
    matrix[:axes, :axes] = (np.reshape(direction, (len(origin), -1)) * spacing)[:axes, :axes]
    matrix[:axes, 3] = origin[:axes]
    return FLIP @ matrix


def stated_orientation(name: str, code: str | None, shape: Sequence[int], spacing: Sequence[float]) -> np.ndarray:
    """The voxel-to-world matrix of a volume whose header has none. `code` says where each axis points, as in LAS."""
    if code is None:
        raise InputError(
            f"{name}: the header has no orientation, and a mirrored brain would register without a sign; "
            "say where the axes point with --orientation, such as LAS or RAS."
        )
    matrix = np.eye(4)
    matrix[:3, :3] = orientation_axes(code) * spacing[:3]
    return matrix @ translation((1 - np.array(shape[:3])) / 2)


def orientation_axes(code: str) -> np.ndarray:
    directions = dict(zip("RASLPI", np.vstack([np.eye(3), -np.eye(3)]), strict=True))
    axes = np.array([directions.get(letter, np.zeros(3)) for letter in code.upper()]).T
    if len(code) != 3 or not np.linalg.det(axes):
        raise UsageError(f"Unknown orientation {code!r}; give one each of R or L, A or P, and S or I, such as LAS.")
    return axes
