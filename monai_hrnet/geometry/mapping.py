"""A registration's result as geometry: a map from the fixed image's points to the moving image's."""

from dataclasses import dataclass

import numpy as np
import torch

from monai_hrnet.geometry.flows import jacobian_determinant
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.geometry.resample import read_grid, read_points

_INVERSE_TOLERANCE_MM = 1e-3
_INVERSE_STEPS = 50
_POINTS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Field:
    """World vectors, (3, *grid.shape), which keep their edge values beyond the grid."""

    vectors: np.ndarray
    grid: Grid

    def at(self, points: np.ndarray) -> np.ndarray:
        indices = move_points(self.grid.world_to_voxel, points).astype(np.float32)
        return np.stack([read_points(part, indices, extend=True) for part in self.vectors])

    def on(self, grid: Grid, turn: np.ndarray) -> np.ndarray:
        """The vectors at each voxel of `grid`, multiplied by the 3×3 `turn`, as (3, *shape)."""
        vectors = np.tensordot(turn.astype(np.float32), self.vectors, 1)
        matrix = self.grid.world_to_voxel @ grid.voxel_to_world
        result = np.zeros((3, *grid.shape[::-1]), np.float32).transpose(0, 3, 2, 1)
        for part, values in zip(result, vectors, strict=True):
            if values.any():
                part[...] = read_grid(np.asfortranarray(values), matrix, grid.shape, extend=True)[0]
        return result


@dataclass(frozen=True, eq=False)
class PointMapping:
    """x ↦ matrix·x + residual(x), between world points."""

    matrix: np.ndarray
    residual: Field | None = None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        moved = move_points(self.matrix, points)
        return moved if self.residual is None else moved + self.residual.at(points)

    def preimage(self, points: np.ndarray) -> np.ndarray:
        """The points that map to (3, ...) `points`."""
        inverse = np.linalg.inv(self.matrix)
        start = move_points(inverse, points).reshape(3, -1)
        found = start.copy()
        for first in range(0, start.shape[1] if self.residual else 0, _POINTS_AT_ONCE):
            unsettled = np.arange(first, min(first + _POINTS_AT_ONCE, start.shape[1]))
            for step in range(_INVERSE_STEPS):
                assert self.residual is not None
                change = (
                    start[:, unsettled] - inverse[:3, :3] @ self.residual.at(found[:, unsettled]) - found[:, unsettled]
                )
                found[:, unsettled] += change * (1 if step < 8 else 0.5)  # damping settles steep places
                unsettled = unsettled[np.abs(change).max(0) > _INVERSE_TOLERANCE_MM]
                if not len(unsettled):
                    break
        return found.reshape(points.shape)

    def inverse(self, moving_grid: Grid) -> "PointMapping":
        matrix = np.linalg.inv(self.matrix)
        if self.residual is None:
            return PointMapping(matrix)
        points = moving_grid.points()
        return PointMapping(
            matrix, Field((self.preimage(points) - move_points(matrix, points)).astype(np.float32), moving_grid)
        )

    def displacement(self, grid: Grid) -> np.ndarray:
        """mapping(x) − x at each voxel, as float32 (3, *shape)."""
        vectors = np.zeros((3, *grid.shape), np.float32) if self.residual is None else self.residual.on(grid, np.eye(3))
        i, j, k = np.ogrid[tuple(slice(size) for size in grid.shape)]
        for part, row in zip(vectors, (self.matrix - np.eye(4)) @ grid.voxel_to_world, strict=False):
            part += (row[0] * i + row[1] * j + row[3]).astype(np.float32)
            part += (row[2] * k).astype(np.float32)
        return vectors

    def stretch(self) -> float:
        """The greatest factor by which the linear part lengthens or shortens anything."""
        factors = np.linalg.svd(self.matrix[:3, :3], compute_uv=False).clip(1e-3)
        return float(max(factors.max(), 1 / factors.min()))

    def folding(self) -> float:
        """The share of the residual's grid at which the mapping turns space inside out."""
        if self.residual is None:
            return float(np.linalg.det(self.matrix) <= 0)
        grid = self.residual.grid
        turn = (grid.world_to_voxel @ np.linalg.inv(self.matrix))[:3, :3]
        axes = [axis for axis, size in enumerate(grid.shape) if size > 1]
        flow = np.tensordot(turn[axes].astype(np.float32), self.residual.vectors, 1)
        flow = flow.reshape(1, len(axes), *[grid.shape[axis] for axis in axes])
        return float((jacobian_determinant(torch.from_numpy(flow)) <= 0).float().mean())


class Resampler:
    """Reads volumes on `source` at the mapped voxels of `target`. One serves any number of frames."""

    def __init__(self, mapping: PointMapping, source: Grid, target: Grid) -> None:
        self.matrix, self.shape = source.world_to_voxel @ mapping.matrix @ target.voxel_to_world, target.shape
        self.offsets = None if mapping.residual is None else mapping.residual.on(target, source.world_to_voxel[:3, :3])

    def __call__(
        self, volume: np.ndarray, nearest: bool = False, extend: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values, and where the volume has any."""
        return read_grid(volume, self.matrix, self.shape, self.offsets, nearest, extend)
