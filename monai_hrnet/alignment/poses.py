"""Rough alignments of two heads to start from, from the likeliest to any pose at all."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.head_scan import HeadScan, centre_under_crown
from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import move_points, translation
from monai_hrnet.geometry.resample import read_points

_POINTS, _REACH_MM, _SMOOTHING_MM = 1200, 100.0, 4.0
_LEAST_POINTS = 6
_PLANES = 600  # leaves no plane more than about 6° from one of them
_MIDLINES = 3  # a round or cut head is nearly as symmetric about other planes
_NODS = 10
_DISTINCT_DEG = 35.0  # the network itself reaches this far
_UPRIGHT_BONUS = 0.1  # in correlation: a head is taken to lie straight unless it plainly doesn't


def by_crowns(fixed: HeadScan, moving: HeadScan) -> np.ndarray:
    return translation(moving.centre - fixed.centre)


def upright_starts(fixed: HeadScan, moving: HeadScan) -> Iterator[np.ndarray]:
    """For heads whose crowns mislead: cut, steeply tilted, or beside something brighter."""
    if moving.canvas.grid.contains(fixed.centre[:, None])[0]:
        yield np.eye(4)
    yield translation(moving.brightest_region() - fixed.centre)
    for height_mm, nod_deg in ((30, 0), (0, 30), (0, -30), (-30, 0)):
        turn = rotation_about(np.radians([nod_deg, 0, 0]))
        yield by_crowns(fixed, moving) @ about_centre(turn, np.array([0, 0, height_mm]), fixed.centre)


class _Thumbnail:
    def __init__(self, scan: HeadScan) -> None:
        self.grid = scan.thumbnail.grid
        self.values = blur(scan.thumbnail.channels[0], _SMOOTHING_MM / self.grid.spacing_mm)

    def at(self, points: np.ndarray) -> np.ndarray:
        return read_points(self.values, move_points(self.grid.world_to_voxel, points))


def _points_around(scan: HeadScan, centre: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(3, n) offsets from `centre`, within the scan."""
    directions = random.standard_normal((3, _POINTS))
    offsets = directions / np.linalg.norm(directions, axis=0) * _REACH_MM * random.random(_POINTS) ** (1 / 3)
    inside = scan.thumbnail.grid.contains(offsets + centre[:, None])
    return offsets[:, inside] if inside.sum() > _LEAST_POINTS else offsets


def _symmetry(scan: HeadScan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Planes through the head's middle: their (n, 3) normals, how symmetric it is about each, and that middle."""
    random, centre = np.random.default_rng(0), scan.widest_region()
    offsets, thumbnail = _points_around(scan, centre, random), _Thumbnail(scan)
    normals = np.vstack([np.eye(3), random.standard_normal((_PLANES, 3))])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    own = thumbnail.at(offsets + centre[:, None])
    reflected = thumbnail.at((_reflections(normals) @ offsets + centre[:, None]).swapaxes(0, 1))
    own, reflected = own - own.mean(), reflected - reflected.mean(1, keepdims=True)
    return normals, reflected @ own / (np.linalg.norm(reflected, axis=1) * np.linalg.norm(own) + 1e-30), centre


def _reflections(normals: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * normals[..., :, None] * normals[..., None, :]


def _midline(scan: HeadScan) -> tuple[np.ndarray, np.ndarray]:
    """The normal of the head's plane of symmetry, however it lies, and a point on it."""
    normals, correlations, centre = _symmetry(scan)
    correlations[0] += _UPRIGHT_BONUS
    return normals[correlations.argmax()], centre


def mirror_of(scan: HeadScan) -> np.ndarray:
    normal, centre = _midline(scan)
    return about_centre(_reflections(normal), np.zeros(3), centre)


def any_pose_starts(fixed: HeadScan, moving: HeadScan) -> Iterator[list[np.ndarray]]:
    """For each plane that may be the moving head's midline, likeliest first: every way to lay the fixed one's on it."""
    across = _midline(fixed)[0]
    nods = Rotation.from_rotvec(np.linspace(0, 2 * np.pi, _NODS, endpoint=False)[:, None] * across)
    normals, correlations, _ = _symmetry(moving)
    for _ in range(_MIDLINES):
        normal = normals[correlations.argmax()]
        correlations[np.abs(normals @ normal) > np.cos(np.radians(_DISTINCT_DEG))] = -np.inf
        turns = np.concatenate(
            [(Rotation.align_vectors(side, across)[0] * nods).as_matrix() for side in (normal, -normal)]
        )
        centres = [centre_under_crown(moving.solid, moving.thumbnail.grid, turn[:, 2]) for turn in turns]
        yield [
            about_centre(turn, centre - fixed.centre, fixed.centre) for turn, centre in zip(turns, centres, strict=True)
        ]
