"""The pictures in a report. They are drawn with NumPy, because matplotlib would take longer than the registration."""

import base64
import io

import numpy as np
import PIL.Image

from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.report.brain import find_brain

_VIEW_MM = 210.0
_OFF_MIDLINE_MM = np.array([10.0, 0, 0])  # the sagittal view would otherwise lie between the hemispheres
# The directions of each view's columns and rows, and what lies at its left and right. Left is on the left.
VIEWS = {
    "Axial": ((1, 0, 0), (0, -1, 0), "L", "R"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "L", "R"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "P", "A"),
}
_EDGE_COLOUR = (0.2, 0.9, 1.0)


def view_grid(title: str, centre: np.ndarray, side_px: int) -> Grid:
    """An upright square through `centre`."""
    across, down, *_ = VIEWS[title]
    matrix = translation(centre)
    matrix[:3, :3] = _VIEW_MM / side_px * np.column_stack([across, down, np.cross(across, down)])
    return Grid((side_px, side_px, 1), matrix @ translation(np.array([1 - side_px, 1 - side_px, 0]) / 2))


def view_grids(centre: np.ndarray, side_px: int = 400) -> list[Grid]:
    return [view_grid(title, centre + _OFF_MIDLINE_MM * (title == "Sagittal"), side_px) for title in VIEWS]


def cut_view(volume: np.ndarray, grid: Grid, view: Grid, mapping: PointMapping | None = None) -> np.ndarray:
    """(rows, columns) of a volume as seen on a flat `view`."""
    return Resampler(mapping or PointMapping(np.eye(4)), grid, view)(volume)[0].squeeze().T


def three_planes(grid: Grid, anatomy: np.ndarray, uptake: np.ndarray) -> list[list[np.ndarray]]:
    """Both volumes' views through the centre of the uptake, around the brain alone."""
    mass = np.square(uptake[::2, ::2, ::2], dtype=np.float32) + 1e-9
    index = [
        2 * np.average(np.arange(mass.shape[axis]), weights=mass.sum(tuple({0, 1, 2} - {axis}))) for axis in range(3)
    ]
    centre = move_points(grid.voxel_to_world, np.array(index))
    volumes = [volume.astype(np.float32) for volume in (anatomy, uptake)]
    brain, views = find_brain(volumes[0], grid, centre), view_grids(centre)
    return [
        [cut_view(volume, grid, view) * cut_view(brain.shown, brain.grid, view) for view in views] for volume in volumes
    ]


def borders(labels: np.ndarray) -> np.ndarray:
    """Lines, one pixel wide, between a picture's labels."""
    return ((labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))).astype(np.float32)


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


def _as_picture(pixels: np.ndarray) -> PIL.Image.Image:
    return PIL.Image.fromarray(pixels if pixels.dtype == np.uint8 else np.rint(255 * pixels).astype(np.uint8))


def as_jpeg(pixels: np.ndarray, most_px: tuple[int, int] = (1600, 1600)) -> bytes:
    """From uint8, or from floats in 0..1."""
    buffer, picture = io.BytesIO(), _as_picture(pixels)
    picture.thumbnail(most_px)
    picture.save(buffer, "JPEG", quality=88, subsampling=0)
    return buffer.getvalue()


def as_outline_png(lines: np.ndarray) -> bytes:
    """Clear but for the lines."""
    buffer, picture = (
        io.BytesIO(),
        PIL.Image.new("RGB", lines.shape[::-1], tuple(round(255 * part) for part in _EDGE_COLOUR)),
    )
    picture.putalpha(_as_picture(lines))
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def data_url(content: bytes) -> str:
    kind = "png" if content.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
