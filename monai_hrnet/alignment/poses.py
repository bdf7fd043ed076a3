"""Rough alignments of two heads to start from, from the likeliest to any pose at all."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.head_scan import HeadScan, centre_under_crown
from monai_hrnet.alignment.midline import Symmetry
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import translation

_NODS = 10  # leaves no turn about the midline's normal beyond the network's reach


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


def any_pose_starts(fixed: HeadScan, across: np.ndarray, moving: HeadScan) -> Iterator[list[np.ndarray]]:
    """For each plane that may be the moving head's midline, every pose that turns the fixed head's `across` to it."""
    nods = Rotation.from_rotvec(np.linspace(0, 2 * np.pi, _NODS, endpoint=False)[:, None] * across)
    for normal in Symmetry(moving).candidates():
        starts = []
        for side in (normal, -normal):
            for turn in (Rotation.align_vectors(side, across)[0] * nods).as_matrix():
                centre = centre_under_crown(moving.solid, moving.thumbnail.grid, up=turn[:, 2])
                starts.append(about_centre(turn, centre - fixed.centre, fixed.centre))
        yield starts
