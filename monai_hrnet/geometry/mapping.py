"""A registration's result as geometry: a map from the fixed image's points to the moving image's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from monai_hrnet.geometry.flows import jacobian_determinant
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.geometry.resample import read_grid, read_points

_INVERSE_TOLERANCE_MM = 1e-3
_INVERSE_STEPS = 50
_POINTS_AT_ONCE = 2**20
_FIELD_VOXELS = 2**24


@dataclass(frozen=True, eq=False)
class Field:
    """World vectors, (3, *grid.shape), which keep their edge values beyond the grid."""

    vectors: np.ndarray
    grid: Grid

    def at(self, points: np.ndarray) -> np.ndarray:
        indices = move_points(self.grid.world_to_voxel, points).astype(np.float32)
        return np.stack([read_points(part, indices, extend=True) for part in self.vectors])

    def on(self, grid: Grid, turn: np.ndarray) -> np.ndarray:
        """The vectors at each voxel of `grid`, multiplied by the (n, 3) `turn`, as (n, *shape)."""
        vectors = np.tensordot(turn.astype(np.float32), self.vectors, 1)
        matrix = self.grid.world_to_voxel @ grid.voxel_to_world
        result = np.zeros((len(turn), *grid.shape[::-1]), np.float32).transpose(0, 3, 2, 1)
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

    def inverse(self, moving_grid: Grid) -> PointMapping:
        matrix = np.linalg.inv(self.matrix)
        if self.residual is None:
            return PointMapping(matrix)
        # The field is smooth, so a large grid needs it only at some of its voxels.
        thinning = max(1.0, (np.prod(moving_grid.shape) / _FIELD_VOXELS * 4) ** (1 / moving_grid.dimensions))
        grid = moving_grid.resized(tuple(int(np.ceil(size / thinning)) for size in moving_grid.shape))
        points = grid.points()
        return PointMapping(
            matrix, Field((self.preimage(points) - move_points(matrix, points)).astype(np.float32), grid)
        )

    def followed_by(self, motions: Sequence[np.ndarray]) -> list[PointMapping]:
        """This mapping and then each 4×4 motion. Motions that are the same share one, and no motion is this one."""
        known, mappings = [(np.eye(4), self)], []
        for motion in motions:
            mapping = next((one for other, one in known if np.allclose(motion, other, rtol=0, atol=1e-7)), None)
            if mapping is None:
                field = self.residual and replace(
                    self.residual, vectors=np.tensordot(motion[:3, :3].astype(np.float32), self.residual.vectors, 1)
                )
                known.append((motion, mapping := PointMapping(motion @ self.matrix, field)))
            mappings.append(mapping)
        return mappings

    def displacement(self, grid: Grid, axes: Sequence[int] = (0, 1, 2)) -> np.ndarray:
        """mapping(x) − x along `axes` at each voxel, as float32 (axes, *shape)."""
        picked = np.eye(3)[list(axes)]
        vectors = (
            np.zeros((len(axes), *grid.shape), np.float32) if self.residual is None else self.residual.on(grid, picked)
        )
        i, j, k = np.ogrid[tuple(slice(size) for size in grid.shape)]
        for part, row in zip(vectors, picked @ ((self.matrix - np.eye(4)) @ grid.voxel_to_world)[:3], strict=True):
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
        self.mapping, self.source, self.target = mapping, source, target
        # A field on a large grid is three times the size of the image, so it is made a slab at a time.
        self.slabs = target.slabs(_FIELD_VOXELS) if mapping.residual else [target]
        self.offsets = self._offsets(target) if len(self.slabs) == 1 else None

    def _offsets(self, slab: Grid) -> np.ndarray | None:
        return self.mapping.residual.on(slab, self.source.world_to_voxel[:3, :3]) if self.mapping.residual else None

    def _matrix(self, slab: Grid) -> np.ndarray:
        return self.source.world_to_voxel @ self.mapping.matrix @ slab.voxel_to_world

    def coverage(self, has_data: np.ndarray | None) -> np.ndarray:
        """Where a volume with `has_data` has any."""
        blank, parts = np.zeros(self.source.shape, np.float32, order="F"), []
        for slab in self.slabs:
            offsets = self.offsets if len(self.slabs) == 1 else self._offsets(slab)
            parts.append(
                read_grid(blank, self._matrix(slab), slab.shape, offsets, has_data=has_data, only_where=True)[1].T
            )
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).T

    def __call__(
        self, volume: np.ndarray, nearest: bool = False, extend: bool = False, has_data: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values, and where the volume has any."""

        def read(slab: Grid, offsets: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            return read_grid(volume, self._matrix(slab), slab.shape, offsets, nearest, extend, has_data)

        if len(self.slabs) == 1:
            return read(self.target, self.offsets)
        values = np.empty(self.target.shape, volume.dtype if nearest else np.float32, order="F")
        inside, first = np.empty(self.target.shape, bool, order="F"), 0
        for slab in self.slabs:
            part = np.s_[..., first : first + slab.shape[2]]
            values[part], inside[part] = read(slab, self._offsets(slab))
            first += slab.shape[2]
        return values, inside
