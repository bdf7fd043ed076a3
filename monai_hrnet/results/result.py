"""What `register` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_hrnet.alignment import Quality
from monai_hrnet.fusion.fuser import Fusion
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.io.tensors import to_metatensor
from monai_hrnet.results.belonging import Space
from monai_hrnet.results.output_grid import output_grid
from monai_hrnet.results.record import ResultSettings
from monai_hrnet.results.saving import save_result
from monai_hrnet.results.spaces import SpaceMapping

if TYPE_CHECKING:
    from monai.data import MetaTensor


@dataclass(frozen=True)
class Result:
    """A registration of `moving` to `fixed`.

    Attributes:
        mapping: from the fixed image's points to the moving image's.
        frame_mappings: the same for each frame of a dynamic scan, and empty for any other image.
        inputs: the files that `save` must not overwrite.
    """

    fixed: Image
    moving: Image
    mapping: PointMapping
    frame_mappings: Sequence[PointMapping]
    quality: Quality
    settings: ResultSettings
    inputs: tuple[Path, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def spaces(self) -> SpaceMapping:
        fixed, moving = Space.of(self.fixed, not self.settings.inverted), Space.of(self.moving, self.settings.inverted)
        return SpaceMapping(self.mapping, fixed, moving, self.frame_mappings)

    @cached_property
    def onto_output(self) -> SpaceMapping:
        return self.spaces.onto(output_grid(self.spaces, self.settings.output_grid))

    def resampled(self) -> Image:
        """The registered image, which resamples a dynamic scan's frames only as they are read."""
        if self.settings.output_grid == "header" and set(self.frame_mappings) <= {self.mapping}:
            return replace(self.moving, grid=self.onto_output.fixed.grid, form_code=self.fixed.form_code)
        return self.onto_output.resample(self.moving, self.moving.is_labels)

    @cached_property
    def image(self) -> Image:
        return self.resampled()

    @cached_property
    def registered(self) -> "MetaTensor":
        """The moving image on the output grid, in its own units, with channels or frames first."""
        return to_metatensor(self.image)

    def apply(self, other: Any, labels: bool | None = None) -> "MetaTensor":
        """Another image from the moving space, on the fixed grid. Label maps keep their values."""
        return self.spaces.apply(other, labels, self.settings.orientation)

    def apply_to_points(self, points: np.ndarray, inverse: bool = False) -> np.ndarray:
        return self.spaces.apply_to_points(points, inverse)

    def inverse(self) -> Result:
        """The fixed image registered to the moving one, with the same verdict."""
        quality, back = replace(self.quality, motion=None, centre_mm=None), self.spaces.inverse()
        settings = replace(self.settings, inverted=not self.settings.inverted, output_grid="mri")
        return Result(self.moving, self.fixed, back.mapping, back.frame_mappings, quality, settings, self.inputs)

    def save(
        self, directory: Path | str, overwrite: bool = False, fusion: Fusion | None = None, labels: Image | None = None
    ) -> Path:
        """Writes the result folder, whole or not at all. The report outlines `labels`, or else the brain."""
        save_result(self, Path(directory), overwrite, fusion, labels)
        return Path(directory)
