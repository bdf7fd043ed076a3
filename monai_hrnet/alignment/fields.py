"""Displacement fields for volumes: three planes' flows merged, or one plane's taken slice by slice."""

import numpy as np

from monai_hrnet.alignment.head_scan import HeadScan, slice_window
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.alignment.windows import WindowMatcher
from monai_hrnet.geometry.filters import weighted_blur
from monai_hrnet.geometry.fits import fit_picture
from monai_hrnet.geometry.grid import Grid, move_points, translation, upright_grid
from monai_hrnet.geometry.mapping import Field, PointMapping
from monai_hrnet.networks.hrnet import HRNet

_LATTICE_MM, _LATTICE_CELLS = 6.0, 56
_SMOOTHING_MM = 22.0  # stiff enough that a lesion's volume is kept
_SLICE_STEP_MM, _SLICE_REACH_MM = 3.5, 98.0
_TRUSTED_HEADER_MM = 30.0


def merge_planes(aligner: VolumeAligner, moving: HeadScan, matrix: np.ndarray) -> PointMapping:
    """`matrix`, plus one smooth field from the flows that are left in all three planes."""
    lattice = upright_grid(aligner.fixed.centre, (_LATTICE_CELLS,) * 3, _LATTICE_MM)
    points, field, mapping = lattice.points(), np.zeros((3, *lattice.shape)), PointMapping(matrix)
    for _ in range(2):
        matches = aligner.matcher.match(moving.canvas, [mapping] * len(aligner.all), aligner.all)
        cells = np.ravel_multi_index(
            move_points(lattice.world_to_voxel, matches.points).round().astype(int), lattice.shape
        ).ravel()
        for axis in range(3):
            weights = matches.confidence * (aligner.normals != axis)[:, None, None]
            sums, support = (
                np.bincount(cells, part.ravel(), _LATTICE_CELLS**3).reshape(lattice.shape)
                for part in (weights * matches.shifts[axis], weights)
            )
            field[axis] += weighted_blur(sums, support, _SMOOTHING_MM / _LATTICE_MM, 0.15)
        residual = move_points(matrix, points + field) - move_points(matrix, points)
        mapping = PointMapping(matrix, Field(residual.astype(np.float32), lattice))
    return mapping


def align_slice_by_slice(network: HRNet, fixed: HeadScan, moving: HeadScan, axis: int, transform: str) -> PointMapping:
    """Each slice gets its own in-plane `transform`. Across the plane the headers count, unless they are far apart."""
    shift = moving.centre - fixed.centre
    if abs(shift[axis]) < _TRUSTED_HEADER_MM:
        shift[axis] = 0
    offsets = np.arange(-_SLICE_REACH_MM, _SLICE_REACH_MM + 1, _SLICE_STEP_MM)
    windows = [slice_window(fixed.centre + offset * np.eye(3)[axis], axis, network.size) for offset in offsets]
    matcher = WindowMatcher(network, fixed.canvas, windows, network.size // 4)
    first = matcher.lattices[0]
    stack = Grid((*first.shape[:2], len(windows)), first.voxel_to_world @ np.diag([1, 1, _SLICE_STEP_MM, 1]))
    flat = Grid(first.shape, np.eye(4))
    indices = flat.points()

    # In the stack's own voxels, as (3, cells, cells, slices). `linear` is each slice's matrix there.
    start = translation(shift)
    linear = np.tile(np.eye(4), (len(windows), 1, 1))
    for kind in ("rigid", transform):
        mappings = [
            PointMapping(start @ lattice.voxel_to_world @ own @ lattice.world_to_voxel)
            for lattice, own in zip(matcher.lattices, linear, strict=True)
        ]
        matches = matcher.match(moving.canvas, mappings, range(len(windows)))
        steps = np.tensordot(first.world_to_voxel[:3, :3], matches.shifts, 1)
        fits = [
            fit_picture(indices, move_points(own, indices + steps[:, n, ..., None]), matches.confidence[n], flat, kind)
            for n, own in enumerate(linear)
        ]
        # Slices with little brain in them follow their neighbours.
        gaps = np.abs(offsets[:, None] - offsets) / _SLICE_STEP_MM
        sharing = (np.exp(-0.5 * gaps**2) + 0.02 / (1 + gaps)) * (np.square(matches.confidence.sum((1, 2))) + 1e-20)
        sharing /= sharing.sum(1, keepdims=True)
        linear = np.tensordot(sharing, [fit.matrix for fit in fits], 1)
    flows = np.concatenate([fit(indices) - indices for fit in fits], 3) @ sharing.T
    return PointMapping(start, Field(np.tensordot(first.voxel_to_world[:3, :3], flows, 1).astype(np.float32), stack))
