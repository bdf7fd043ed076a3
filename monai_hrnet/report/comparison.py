"""Views of a pair, before and after, with outlines from the fixed image."""

from dataclasses import dataclass

import numpy as np
import torch

from monai_hrnet.geometry.flows import resize_image
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.intensity.normalise import display_window
from monai_hrnet.intensity.palettes import HEAT, apply_palette
from monai_hrnet.intensity.pictures import activity_levels, grey_levels
from monai_hrnet.io.image import Image, finite
from monai_hrnet.report.brain import find_brain
from monai_hrnet.report.views import VIEWS, borders, cut_view, edges, view_grid, view_grids, with_edges

_PICTURE_PX = 512
_TILES, _TILE_PX = 6, 210
_MOSAIC_SPAN = (0.14, 0.86)  # of the brain, along each axis
_UNMOVED = PointMapping(np.eye(4))
_GREY = np.array([[0.0] * 3, [0.85] * 3])


@dataclass(frozen=True)
class View:
    """All in 0..1: `anatomy` is grey, `uptake` and `unregistered` are coloured, and `lines` is an opacity."""

    title: str
    anatomy: np.ndarray
    uptake: np.ndarray
    lines: np.ndarray
    unregistered: np.ndarray | None = None
    left: str = ""
    right: str = ""

    @property
    def after(self) -> np.ndarray:
        return with_edges(self.uptake, self.lines)

    @property
    def before(self) -> np.ndarray:
        assert self.unregistered is not None
        return with_edges(self.unregistered, self.lines)


@dataclass(frozen=True)
class _Shown:
    values: np.ndarray
    grid: Grid
    window: tuple[float, float]

    @classmethod
    def of(cls, image: Image, is_pet: bool, percentile: float) -> _Shown:
        grid = image.grid
        if image.is_picture:
            planes = image.planes()
            stride = max(1, max(planes.shape) // (3 * _PICTURE_PX))
            grey = (activity_levels if is_pet else grey_levels)(planes[:, stride // 2 :: stride, stride // 2 :: stride])
            shape = [max(2, round(side * min(1, _PICTURE_PX / max(grey.shape)))) for side in grey.shape]
            values = resize_image(torch.from_numpy(np.array(grey))[None, None], shape)[0].numpy().T
            grid = grid.resized(values.shape)
        else:
            values = image.reference
        return cls(values.astype(np.float32, copy=False), grid, display_window(values, percentile))

    def on(self, view: Grid, mapping: PointMapping = _UNMOVED) -> np.ndarray:
        low, high = self.window
        return ((cut_view(self.values, self.grid, view, mapping) - low) / (high - low)).clip(0, 1)


class Comparison:
    """A volume is shown only around its brain, so that no picture has a face. `labels` are outlined in its place."""

    def __init__(
        self,
        fixed: Image,
        moving: Image,
        mapping: PointMapping,
        is_pet: bool,
        centre: np.ndarray | None = None,
        labels: Image | None = None,
    ) -> None:
        self.fixed, self.moving, self.mapping, self.palette = fixed, moving, mapping, HEAT if is_pet else _GREY
        # Clipping the bright scalp lets the brain's own contrast show.
        self.anatomy, self.uptake = _Shown.of(fixed, False, 94 if is_pet else 99.5), _Shown.of(moving, is_pet, 99.95)
        self.centre = fixed.grid.centre if centre is None else centre
        self.brain = find_brain(self.anatomy.values, fixed.grid, self.centre) if fixed.is_volume else None
        self.labels = labels and (finite(next(labels.frames())).astype(np.float32), labels.grid)

    def _view(self, title: str, grid: Grid, unmoved: PointMapping | None) -> View:
        anatomy, uptake = self.anatomy.on(grid), self.uptake.on(grid, self.mapping)
        before = None if unmoved is None else self.uptake.on(grid, unmoved)
        if self.brain is None:
            lines = edges(anatomy)
        else:
            tissue, shown = (cut_view(part, self.brain.grid, grid) for part in (self.brain.tissue, self.brain.shown))
            if self.labels:
                lines = borders(Resampler(_UNMOVED, self.labels[1], grid)(self.labels[0], nearest=True)[0].squeeze().T)
            else:
                lines = borders(tissue > 0.5)
            anatomy, uptake = anatomy * shown, uptake * shown
            if before is not None:
                before = before * cut_view(
                    self.brain.shown, self.brain.grid, grid, PointMapping(np.linalg.inv(self.mapping.matrix))
                )
        unregistered = None if before is None else apply_palette(before, self.palette)
        return View(
            title, anatomy, apply_palette(uptake, self.palette), lines, unregistered, *VIEWS[title][2:] if title else ()
        )

    def three_planes(self, side_px: int = 400) -> list[View]:
        grids = view_grids(self.centre, side_px)
        return [self._view(title, grid, _UNMOVED) for title, grid in zip(VIEWS, grids, strict=True)]

    def mosaic(self) -> dict[str, list[View]]:
        """Slices through the whole brain, for each plane."""
        assert self.brain is not None
        extent, rows = self.brain.extent_mm(), {}
        for title, (across, down, *_) in VIEWS.items():
            normal = np.abs(np.cross(across, down))
            centres = (
                extent.mean(1) + normal * (share - 0.5) * np.ptp(extent, axis=1)
                for share in np.linspace(*_MOSAIC_SPAN, _TILES)
            )
            rows[title] = [self._view(title, view_grid(title, centre, _TILE_PX), None) for centre in centres]
        return rows

    def picture(self, side_px: int = _PICTURE_PX) -> View:
        grid, unmoved = self.fixed.grid, _UNMOVED
        extent = grid.spacing_mm * grid.shape * (np.array(grid.shape) > 1)
        if self.moving.is_picture:
            unmoved = PointMapping(self.moving.grid.resized(grid.shape).voxel_to_world @ grid.world_to_voxel)
        return self._view(
            "",
            grid.resized(tuple(max(2, round(side / extent.max() * side_px)) if side else 1 for side in extent)),
            unmoved,
        )
