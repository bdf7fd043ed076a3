"""The pictures in a report. They are drawn with NumPy, because matplotlib would take longer than the registration."""

import base64
import io

import numpy as np
import PIL.Image

from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.mapping import PointMapping, Resampler

VIEW_PX = 400
_VIEW_MM = 240.0
_OFF_MIDLINE_MM = np.array([10.0, 0, 0])  # the sagittal view would otherwise lie between the hemispheres
# The directions of each view's columns and rows, and what lies at its left and right. Left is on the left.
VIEWS = {
    "Axial": ((1, 0, 0), (0, -1, 0), "L", "R"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "L", "R"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "P", "A"),
}
_EDGE_COLOUR = (0.2, 0.9, 1.0)


def view_grids(grid: Grid, centre: np.ndarray) -> list[Grid]:
    """Three upright squares through `centre`."""
    pixel = min(_VIEW_MM, np.ptp(grid.corners(), axis=1).max()) / VIEW_PX
    grids = []
    for across, down, *_ in VIEWS.values():
        matrix = translation(centre + _OFF_MIDLINE_MM * (across[0] == 0))
        matrix[:3, :3] = pixel * np.column_stack([across, down, np.cross(across, down)])
        grids.append(Grid((VIEW_PX, VIEW_PX, 1), matrix @ translation(np.array([1 - VIEW_PX, 1 - VIEW_PX, 0]) / 2)))
    return grids


def look(volume: np.ndarray, grid: Grid, view: Grid, mapping: PointMapping | None = None) -> np.ndarray:
    """(rows, columns) of a volume as seen on a flat `view`."""
    return Resampler(mapping or PointMapping(np.eye(4)), grid, view)(volume)[0].squeeze().T


def three_planes(grid: Grid, anatomy: np.ndarray, uptake: np.ndarray) -> list[list[np.ndarray]]:
    """Both volumes' views through the centre of the uptake."""
    mass = np.square(uptake[::2, ::2, ::2], dtype=np.float32) + 1e-9
    centre = [
        2 * np.average(np.arange(mass.shape[axis]), weights=mass.sum(tuple({0, 1, 2} - {axis}))) for axis in range(3)
    ]
    views = view_grids(grid, move_points(grid.voxel_to_world, np.array(centre)))
    volumes = (volume.astype(np.float32) for volume in (anatomy, uptake))
    return [[look(volume, grid, view) for view in views] for volume in volumes]


def edges(picture: np.ndarray) -> np.ndarray:
    """Thin lines along a picture's strongest gradients, with opacity 0..1."""
    down, across = np.gradient(blur(picture.clip(0, 1)[None], (0, 1.8, 1.8))[0])
    strength = np.hypot(down, across)
    peaks = [(strength >= np.roll(strength, 1, axis)) & (strength > np.roll(strength, -1, axis)) for axis in (0, 1)]
    ridge = np.where(np.abs(down) > np.abs(across), *peaks)
    return ridge * (strength / (np.percentile(strength, 88) + 1e-9) - 0.25).clip(0, 1)


def with_edges(colours: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """uint8 from (h, w, 3) colours in 0..1."""
    return np.rint(255 * (colours + lines[..., None] * (_EDGE_COLOUR - colours)).clip(0, 1)).astype(np.uint8)


def data_url(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    picture = PIL.Image.fromarray(pixels)
    picture.thumbnail((1600, 1600))
    picture.save(buffer, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
