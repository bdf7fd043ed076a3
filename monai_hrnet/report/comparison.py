"""Before and after, with the fixed image's edges over the moving image."""

from dataclasses import dataclass

import numpy as np
import torch

from monai_hrnet.geometry.flows import resize_image
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.intensity.normalise import display_window
from monai_hrnet.intensity.palettes import HEAT, apply_palette
from monai_hrnet.intensity.pictures import activity_levels, grey_levels
from monai_hrnet.io.image import Image
from monai_hrnet.report.views import VIEWS, edges, look, view_grids, with_edges

_PICTURE_PX = 512


@dataclass(frozen=True)
class Panel:
    title: str
    before: np.ndarray
    after: np.ndarray
    left: str = ""
    right: str = ""


def _shown(image: Image, is_pet: bool, percentile: float) -> tuple[np.ndarray, Grid, tuple[float, float]]:
    """float32 values, their grid and a display window."""
    values, grid = image.reference if not image.is_picture else None, image.grid
    if values is None:
        planes = image.planes()
        stride = max(1, max(planes.shape) // (3 * _PICTURE_PX))
        grey = (activity_levels if is_pet else grey_levels)(planes[:, stride // 2 :: stride, stride // 2 :: stride])
        shape = [max(2, round(side * min(1, _PICTURE_PX / max(grey.shape)))) for side in grey.shape]
        values = resize_image(torch.from_numpy(np.array(grey))[None, None], shape)[0].numpy().T
        grid = grid.resized(values.shape)
    return values.astype(np.float32, copy=False), grid, display_window(values, percentile)


def compare(
    fixed: Image, moving: Image, mapping: PointMapping, is_pet: bool, centre: np.ndarray | None = None
) -> list[Panel]:
    """One panel for a picture, or three for a volume."""
    # Clipping the bright scalp lets the brain's own edges show.
    anatomy, anatomy_grid, (black, white) = _shown(fixed, False, 88 if is_pet else 99.5)
    uptake, uptake_grid, (low, high) = _shown(moving, is_pet, 99.95)
    unmoved = PointMapping(np.eye(4))
    views: list[tuple[str, Grid, tuple[str, ...]]]
    if fixed.is_volume:
        grids = view_grids(fixed.grid, fixed.grid.centre if centre is None else centre)
        views = [(title, grid, marks[2:]) for (title, marks), grid in zip(VIEWS.items(), grids, strict=True)]
    else:
        extent = fixed.grid.spacing_mm * fixed.grid.shape * (np.array(fixed.grid.shape) > 1)
        shape = tuple(max(2, round(side / extent.max() * _PICTURE_PX)) if side else 1 for side in extent)
        views = [("", fixed.grid.resized(shape), ())]
        if moving.is_picture:
            unmoved = PointMapping(moving.grid.resized(fixed.grid.shape).voxel_to_world @ fixed.grid.world_to_voxel)
    panels = []
    for title, view, marks in views:
        lines = edges((look(anatomy, anatomy_grid, view) - black) / (white - black))
        levels = ((look(uptake, uptake_grid, view, through) - low) / (high - low) for through in (unmoved, mapping))
        before, after = (
            with_edges(apply_palette(level, HEAT if is_pet else np.array([[0.0] * 3, [0.85] * 3])), lines)
            for level in levels
        )
        panels.append(Panel(title, before, after, *marks))
    return panels
