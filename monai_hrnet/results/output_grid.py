"""The grids that a registered volume can be written on."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.results.spaces import SpaceMapping


def output_grid(spaces: SpaceMapping, kind: str) -> Grid:
    """`mri` is the fixed grid, `pet` its extent at the moving voxel size, and `header` the moving grid, aligned."""
    fixed = spaces.fixed.grid
    aligned = replace(
        spaces.moving.grid, voxel_to_world=np.linalg.inv(spaces.mapping.matrix) @ spaces.moving.grid.voxel_to_world
    )
    if kind != "pet":
        return aligned if kind == "header" else fixed
    directions = [grid.voxel_to_world[:3, :3] / grid.spacing_mm for grid in (fixed, aligned)]
    cosines = np.abs(directions[0].T @ directions[1])
    nearest_axes = max(map(list, permutations(range(3))), key=lambda order: cosines[range(3), order].sum())
    factors = spaces.moving.grid.spacing_mm[nearest_axes] / fixed.spacing_mm
    shape = tuple(int(size) for size in np.ceil(np.array(fixed.shape) / factors - 1e-6))
    matrix = fixed.voxel_to_world @ np.diag([*factors, 1])
    return Grid(shape, translation(fixed.centre - Grid(shape, matrix).centre) @ matrix)
