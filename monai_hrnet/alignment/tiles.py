"""Refines a picture's mapping in overlapping tiles, at ever finer scales up to its own resolution."""

import math
from itertools import product

import numpy as np

from monai_hrnet.alignment.flat import FlatImage
from monai_hrnet.alignment.windows import Canvas, WindowMatcher
from monai_hrnet.geometry.filters import blur, weighted_blur
from monai_hrnet.geometry.fits import fit_picture
from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.networks.hrnet import HRNet

_CELL_PX = 4
_GREATEST_ZOOM = 3.2  # from one scale to the next, so that the error so far stays within a tile's reach
# Past these counts the tiles spread out, and the smooth field bridges the gaps.
_MOST_TILES, _MOST_ROUGH_TILES = 280, 110
_TILES_AT_ONCE = 12


def _tile_origins(cells: tuple[int, ...], tile: int, most: int) -> list[tuple[int, ...]]:
    stride = max(0.6 * tile, math.sqrt(cells[0] * cells[1] / most))
    counts = [math.ceil((size - tile) / stride) + 1 for size in cells[:2]]
    return list(
        product(*(np.linspace(0, size - tile, n).round().astype(int) for size, n in zip(cells, counts, strict=False)))
    )


def _refine_once(
    network: HRNet, canvases: list[Canvas], lattice: Grid, mapping: PointMapping, transform: str, most: int
) -> PointMapping:
    tile, (fixed_canvas, moving_canvas) = network.size // _CELL_PX, canvases
    taper = np.outer(*[np.sin(np.pi * (np.arange(tile) + 0.5) / tile) + 0.02] * 2)
    sums, weights = np.zeros((2, *lattice.shape), np.float32), np.zeros(lattice.shape, np.float32)
    origins = _tile_origins(lattice.shape, tile, most)
    for first in range(0, len(origins), _TILES_AT_ONCE):
        group = origins[first : first + _TILES_AT_ONCE]
        corners = [lattice.voxel_to_world @ translation(np.array([i, j, 0])) for i, j in group]
        windows = [Grid((tile, tile, 1), corner).resized((network.size, network.size, 1)) for corner in corners]
        matcher = WindowMatcher(network, fixed_canvas, windows, tile)
        matches = matcher.match(moving_canvas, [mapping] * len(group), range(len(group)))
        for n, (i, j) in enumerate(group):
            # A tile's flow is fitted as a whole, so all of it is as sure as the tile is.
            weight = taper * (matches.confidence[n] + matches.confidence[n].mean())
            weights[i : i + tile, j : j + tile, 0] += weight
            sums[:, i : i + tile, j : j + tile, 0] += weight * matches.shifts[:2, n]

    points = lattice.points()
    shifted, near = points.copy(), np.array([1.0, 1.0, 0])
    for axis in range(2):
        bridge = weighted_blur(sums[axis], weights, near * tile / 3, 0.02)
        shifted[axis] += bridge + weighted_blur(sums[axis] - weights * bridge, weights, near, 0.02)
    return fit_picture(points, mapping(shifted), blur(weights, near), lattice, transform)


def refine_in_tiles(
    network: HRNet, fixed: FlatImage, moving: FlatImage, window: Grid, mapping: PointMapping, transform: str
) -> PointMapping:
    """Over the `window` that `mapping` was found in."""
    coarse_pixel, extent = float(window.spacing_mm[:2].max()), window.spacing_mm[:2] * window.shape[:2]
    zoom = coarse_pixel / max(*fixed.grid.spacing_mm[:2], *moving.grid.spacing_mm[:2])
    steps = math.ceil(math.log(zoom, _GREATEST_ZOOM)) if zoom > 1.3 else 0
    for step in range(1, steps + 1):
        pixel, most = coarse_pixel / zoom ** (step / steps), _MOST_TILES if step == steps else _MOST_ROUGH_TILES
        cells = (max(network.size // _CELL_PX, round(side / pixel / _CELL_PX)) for side in extent)
        canvases = [picture.canvas(pixel, extend=True) for picture in (fixed, moving)]
        mapping = _refine_once(network, canvases, window.resized((*cells, 1)), mapping, transform, most)
    return mapping
