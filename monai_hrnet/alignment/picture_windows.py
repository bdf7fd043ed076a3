"""The part of the fixed picture that the network looks at."""

import numpy as np

from monai_hrnet.alignment.flat import FlatImage
from monai_hrnet.geometry.fits import about_centre
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE
from monai_hrnet.intensity.normalise import normalise

_NEARLY_ALL = 0.75  # of a side; the network is used to a picture that has run out along the rest
_LEAST_SHARED_PX = 16


def head_window(image: FlatImage, size: int) -> Grid:
    """A square over the whole picture or, where a large one is mostly margin, around the head."""
    extent, centre = image.grid.spacing_mm * image.grid.shape, image.grid.centre
    side = extent[:2].max()
    if max(image.grid.shape) > PROTOCOL_SIZE:
        head = normalise(image.pixels)[0, 0].numpy().T > 0.2
        spans = [np.flatnonzero(head.sum(1 - axis) >= 0.05 * head.sum(1 - axis).max())[[0, -1]] for axis in range(2)]
        wanted = max(
            1.6 * (np.ptp(spans, axis=1) * image.grid.spacing_mm[:2]).max(),
            PROTOCOL_SIZE * image.grid.spacing_mm[:2].min(),
        )
        if wanted < side:
            side, centre = wanted, move_points(image.grid.voxel_to_world, np.r_[np.mean(spans, axis=1), 0])
    axes = image.grid.voxel_to_world[:3, :3] / image.grid.spacing_mm * [side / size, side / size, 1]
    return Grid(
        (size, size, 1), about_centre(axes, centre, np.zeros(3)) @ translation(np.array([1 - size, 1 - size, 0]) / 2)
    )


def shared_window(fixed: Grid, moving: Grid, matrix: np.ndarray, size: int) -> Grid:
    """The box around all that the moving picture shows of the fixed one, if `matrix` aligns them."""
    sides = np.array(fixed.shape[:2])
    corners = move_points(fixed.world_to_voxel @ np.linalg.inv(matrix), moving.corners())[:2] + 0.5
    low, high = corners.min(1).clip(0, sides), corners.max(1).clip(0, sides)
    if (high - low > _NEARLY_ALL * sides).all() or (high - low).min() < _LEAST_SHARED_PX:
        return fixed.resized((size, size, 1))
    box = translation(np.r_[(low + high) / 2 - 0.5, 0]) @ np.diag([*(high - low), 1, 1])
    return Grid((1, 1, 1), fixed.voxel_to_world @ box, fixed.dimensions).resized((size, size, 1))
