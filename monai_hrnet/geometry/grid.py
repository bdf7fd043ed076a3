"""Where an image's voxels lie in the world: RAS millimetres, in float64."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np


def move_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Applies a 4×4 matrix to (3, ...) points."""
    return (matrix[:3, :3] @ points.reshape(3, -1) + matrix[:3, 3:]).reshape(points.shape)


def translation(shift: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = shift
    return matrix


def block_to_voxel(factors: np.ndarray | float) -> np.ndarray:
    """From the indices of blocks that are `factors` voxels wide to those of the voxels."""
    factors = np.broadcast_to(np.asarray(factors, float), 3)
    return translation((factors - 1) / 2) @ np.diag([*factors, 1])


@dataclass(frozen=True, eq=False)
class Grid:
    """A picture or a slice is a grid with one plane. `dimensions` is 2 where ITK would read it as 2D."""

    shape: tuple[int, ...]
    voxel_to_world: np.ndarray
    dimensions: int = 3

    @cached_property
    def world_to_voxel(self) -> np.ndarray:
        return np.linalg.inv(self.voxel_to_world)

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.voxel_to_world[:3, :3], axis=0)

    @property
    def centre(self) -> np.ndarray:
        return move_points(self.voxel_to_world, (np.array(self.shape) - 1) / 2)

    def corners(self) -> np.ndarray:
        indices = np.array(list(product(*[(-0.5, size - 0.5) for size in self.shape]))).T
        return move_points(self.voxel_to_world, indices)

    def points(self) -> np.ndarray:
        """Every voxel's centre, as (3, *shape)."""
        return move_points(self.voxel_to_world, np.indices(self.shape, np.float64))

    def contains(self, points: np.ndarray, margin_voxels: float = 0.0) -> np.ndarray:
        indices = move_points(self.world_to_voxel, points)
        inside = np.ones(points.shape[1:], bool)
        for index, size in zip(indices, self.shape, strict=True):
            if size > 1:
                inside &= np.abs(index - (size - 1) / 2) <= size / 2 - margin_voxels
        return inside

    def shrunk(self, factors: np.ndarray) -> Grid:
        """The grid of `filters.shrink`'s result."""
        shape = tuple(int(size) for size in np.array(self.shape) // factors)
        return Grid(shape, self.voxel_to_world @ block_to_voxel(factors), self.dimensions)

    def resized(self, shape: tuple[int, ...]) -> Grid:
        """Another number of voxels over the same extent."""
        return Grid(shape, self.voxel_to_world @ block_to_voxel(np.divide(self.shape, shape)), self.dimensions)

    def slabs(self, most_voxels: int) -> list[Grid]:
        """Runs of whole slices along the last axis."""
        width, depth, count = self.shape
        step = max(1, most_voxels // (width * depth))
        return [
            Grid(
                (width, depth, min(step, count - first)),
                self.voxel_to_world @ translation(np.array([0, 0, first])),
                self.dimensions,
            )
            for first in range(0, count, step)
        ]

    def shares_lattice(self, other: Grid) -> bool:
        """Whether its voxels are `other`'s, in any order of axes and with any cropping or padding."""
        matrix = other.world_to_voxel @ self.voxel_to_world
        return np.allclose(matrix, matrix.round(), atol=0.01) and bool(
            (np.abs(matrix.round()[:3, :3]).sum(0) == 1).all()
        )

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(self.voxel_to_world, other.voxel_to_world, atol=1e-3)


def picture_grid(width: int, height: int) -> Grid:
    """The space that ITK gives a picture: x is the column and y the row, with spacing 1."""
    return Grid((width, height, 1), np.diag([-1.0, -1.0, 1.0, 1.0]), 2)


def upright_grid(centre: np.ndarray, shape: tuple[int, ...], spacing_mm: float | np.ndarray) -> Grid:
    """A grid along the world's axes."""
    spacing = np.broadcast_to(spacing_mm, 3)
    return Grid(shape, translation(centre - spacing * (np.array(shape) - 1) / 2) @ np.diag([*spacing, 1.0]))
