"""What `register` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_hrnet.alignment.quality import Quality
from monai_hrnet.fusion.fuser import Fusion
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.atomic import atomic_folder, check_folder
from monai_hrnet.io.image import Image
from monai_hrnet.io.nifti import write_nifti
from monai_hrnet.io.tensors import to_metatensor
from monai_hrnet.io.write import natural_ending, write_image
from monai_hrnet.report.result_page import result_page
from monai_hrnet.results.folder import FIELD_OF_VIEW, MOVING_COPY, REPORT, RESULT_FILES, write_transform
from monai_hrnet.results.spaces import Space, SpaceMapping

if TYPE_CHECKING:
    from monai.data import MetaTensor


@dataclass(frozen=True)
class Result:
    """A registration of `moving` to `fixed`. `inputs` are the files that `save` must not overwrite."""

    fixed: Image
    moving: Image
    mapping: PointMapping
    quality: Quality
    settings: dict[str, Any]
    inputs: tuple[Path, ...] = ()

    @cached_property
    def spaces(self) -> SpaceMapping:
        return SpaceMapping(self.mapping, Space.of(self.fixed), Space.of(self.moving))

    @cached_property
    def image(self) -> Image:
        """The registered image, which resamples a dynamic scan's frames only as they are read."""
        return self.spaces.resample(self.moving)

    @cached_property
    def registered(self) -> "MetaTensor":
        """The moving image on the fixed grid, in its own units, with channels or frames first."""
        return to_metatensor(self.image)

    def resample(self, image: Image, labels: bool | None = None) -> Image:
        return self.spaces.resample(image, labels)

    def apply(self, other: Any, labels: bool | None = None) -> "MetaTensor":
        """Another image from the moving space, on the fixed grid. Label maps keep their integers."""
        return self.spaces.apply(other, labels, self.settings["orientation"])

    def apply_to_points(self, points: np.ndarray, inverse: bool = False) -> np.ndarray:
        return self.spaces.apply_to_points(points, inverse)

    def inverse(self) -> "Result":
        """The fixed image registered to the moving one, with the same verdict."""
        quality = replace(self.quality, motion=None, centre_mm=None)
        settings = self.settings | {"inverted": not self.settings["inverted"]}
        mapping = self.spaces.inverse().mapping
        return replace(self, fixed=self.moving, moving=self.fixed, mapping=mapping, quality=quality, settings=settings)

    def save(self, directory: Path | str, overwrite: bool = False, fusion: Fusion | None = None) -> Path:
        """Writes the result folder, whole or not at all."""
        folder = Path(directory)
        check_folder(folder, RESULT_FILES, self.inputs, overwrite)
        with atomic_folder(folder, RESULT_FILES) as partial:
            write_image(partial / f"registered{natural_ending(self.image)}", self.image)
            if self.fixed.is_volume:
                write_nifti(partial / FIELD_OF_VIEW, self.fixed.grid, [self.spaces.field_of_view(self.moving)])
                # `regions` measures on the PET's own grid, wherever the original has gone by then.
                write_image(partial / MOVING_COPY, self.moving)
            if fusion:
                fusion.write(partial)
            page = result_page(
                self.fixed,
                self.moving,
                self.mapping,
                self.quality,
                self.settings,
                (fusion.colour, fusion.scores) if fusion else None,
            )
            (partial / REPORT).write_text(page, encoding="utf-8")
            write_transform(partial, self.spaces, self.quality, self.settings)
        return folder
