"""Rough alignments of two heads to start from, from the likeliest to any pose at all."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.head_scan import HeadScan
from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import move_points, translation
from monai_hrnet.geometry.resample import read_points

_POINTS, _REACH_MM, _SMOOTHING_MM = 1200, 100.0, 4.0
_LEVELS = 6  # classes of the fixed image's brightness
_TURNS = 1500  # leaves no orientation more than about 20° from one of them
_SURVIVORS, _OFFSPRING = 48, 16
_MUTATIONS = ((10, 9), (8, 8), (6, 6), (4, 4), (3, 3))  # degrees and mm, in each generation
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
    return offsets[:, inside] if inside.sum() > _LEVELS else offsets


def any_pose_starts(fixed: HeadScan, moving: HeadScan, count: int) -> list[np.ndarray]:
    """The best `count` distinct poses of all, by how much of the moving thumbnail the fixed one's levels explain."""
    random = np.random.default_rng(0)
    offsets, target = _points_around(fixed, fixed.centre, random), _Thumbnail(moving)
    ranks = _Thumbnail(fixed).at(offsets + fixed.centre[:, None]).argsort().argsort()
    # The skull's inside and outside can be equally bright, so the distance from the centre counts too.
    classes = 2 * (ranks * _LEVELS // len(ranks)) + (np.linalg.norm(offsets, axis=0) > 0.7 * _REACH_MM)
    members = (classes[:, None] == np.unique(classes)).astype(np.float32)

    def explained(turns: Rotation, centres: np.ndarray) -> np.ndarray:
        values = target.at((turns.as_matrix() @ offsets + centres[..., None]).swapaxes(0, 1))
        values -= values.mean(1, keepdims=True)
        return (np.square(values @ members) / members.sum(0)).sum(1) / (np.square(values).sum(1) + 1e-30)

    turns = Rotation.from_quat(random.standard_normal((_TURNS, 4)))
    centres = np.tile([moving.brightest_region(), moving.widest_region()], (_TURNS // 2, 1))
    best = np.argsort(-explained(turns, centres))[:_SURVIVORS]
    turns, centres = turns[best], centres[best]
    parents, is_child = np.arange(_SURVIVORS).repeat(_OFFSPRING), np.arange(_SURVIVORS * _OFFSPRING) % _OFFSPRING > 0
    for degrees, millimetres in _MUTATIONS:
        turn_steps, shifts = random.standard_normal((2, len(parents), 3)) * is_child[:, None]
        turns = Rotation.from_rotvec(degrees * turn_steps, degrees=True) * turns[parents]
        centres = centres[parents] + millimetres * shifts
        scores = explained(turns, centres)
        best = scores.reshape(_SURVIVORS, _OFFSPRING).argmax(1) + _OFFSPRING * np.arange(_SURVIVORS)
        best = best[np.argsort(-scores[best])]
        turns, centres = turns[best], centres[best]
    kept: list[int] = []
    for n in range(_SURVIVORS):
        if all((turns[n] * turns[other].inv()).magnitude() > np.radians(_DISTINCT_DEG) for other in kept):
            kept.append(n)
    return [about_centre(turns[n].as_matrix(), centres[n] - fixed.centre, fixed.centre) for n in kept[:count]]


def mirror_of(scan: HeadScan) -> np.ndarray:
    """The reflection in the head's plane of symmetry, however it lies."""
    random, centre = np.random.default_rng(0), scan.widest_region()
    offsets, thumbnail = _points_around(scan, centre, random), _Thumbnail(scan)
    normals = np.vstack([np.eye(3), random.standard_normal((600, 3))])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    reflections = np.eye(3) - 2 * normals[:, :, None] * normals[:, None]
    own = thumbnail.at(offsets + centre[:, None])
    reflected = thumbnail.at((reflections @ offsets + centre[:, None]).swapaxes(0, 1))
    own, reflected = own - own.mean(), reflected - reflected.mean(1, keepdims=True)
    correlations = reflected @ own / (np.linalg.norm(reflected, axis=1) * np.linalg.norm(own) + 1e-30)
    correlations[0] += _UPRIGHT_BONUS
    return about_centre(reflections[correlations.argmax()], np.zeros(3), centre)
