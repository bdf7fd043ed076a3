"""A found transform, which carries images and points between two spaces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.io.image import Image, finite
from monai_hrnet.io.read import read_image
from monai_hrnet.io.tensors import to_metatensor

if TYPE_CHECKING:
    from monai.data import MetaTensor


@dataclass(frozen=True)
class Space:
    """All that is kept of an image in order to put others on its grid."""

    grid: Grid
    is_picture: bool
    geo_tags: Sequence[Sequence[Any]] = ()

    @classmethod
    def of(cls, image: Image) -> "Space":
        return cls(image.grid, image.is_picture, image.geo_tags)


@dataclass(frozen=True)
class SpaceMapping:
    """`mapping` takes the fixed space's points to the moving space's, and so brings images the other way."""

    mapping: PointMapping
    fixed: Space
    moving: Space

    @cached_property
    def _inverse(self) -> "SpaceMapping":
        return SpaceMapping(self.mapping.inverse(self.moving.grid), self.moving, self.fixed)

    def inverse(self) -> "SpaceMapping":
        return self._inverse

    def _check_fits(self, image: Image) -> None:
        own = self.moving.grid
        if self.moving.is_picture and image.grid.shape != own.shape:
            sizes = ["×".join(map(str, grid.shape[: grid.dimensions])) for grid in (image.grid, own)]
            raise InputError(
                f"{image.name} is {sizes[0]}, but this direction takes pictures of {sizes[1]}; check --inverse."
            )
        corners = image.grid.corners(), own.corners()
        if (corners[0].min(1) > corners[1].max(1)).any() or (corners[0].max(1) < corners[1].min(1)).any():
            raise InputError(
                f"{image.name} lies wholly outside the space that this direction starts from; check --inverse."
            )

    def resample(self, image: Image, labels: bool | None = False) -> Image:
        """`image` on the fixed grid, one frame at a time. With `labels` None, a label map is recognised."""
        self._check_fits(image)
        nearest = image.is_labels if labels is None else labels
        resampler = Resampler(self.mapping, image.grid, self.fixed.grid)
        as_picture = self.fixed.is_picture and image.is_picture

        def frames() -> Iterator[np.ndarray]:
            for frame in image.frames():
                values = resampler(finite(frame), nearest)[0]
                keeps_type = as_picture and frame.dtype.kind != "f" and not nearest
                yield np.rint(values, out=values).astype(frame.dtype) if keeps_type else values

        details = {"sidecar": image.sidecar, "is_tiff": image.is_tiff, "geo_tags": self.fixed.geo_tags}
        if as_picture:
            return Image.from_frames(image.name, self.fixed.grid, list(frames()), is_picture=True, **details)
        return Image(image.name, self.fixed.grid, image.frame_count, frames, self.fixed.is_picture, **details)  # type: ignore[arg-type]

    def field_of_view(self, image: Image) -> np.ndarray:
        """Where on the fixed grid `image` has data."""
        first = next(image.frames())
        return Resampler(self.mapping, image.grid, self.fixed.grid)(np.isfinite(first).view(np.uint8), nearest=True)[0]

    def apply(self, other: Any, labels: bool | None = None, orientation: str | None = None) -> "MetaTensor":
        """Another image from the moving space, on the fixed grid."""
        return to_metatensor(self.resample(read_image(other, orientation), labels))

    def apply_to_points(self, points: np.ndarray, inverse: bool = False) -> np.ndarray:
        """Carries (n, 3) RAS millimetres, or a picture's (n, 2) columns and rows, the way that images go."""
        source, target = (self.fixed, self.moving) if inverse else (self.moving, self.fixed)
        world = np.asarray(points, float).T
        if source.is_picture:
            world = move_points(source.grid.voxel_to_world, np.vstack([world[:2], np.zeros(world.shape[1])]))
        world = self.mapping(world) if inverse else self.mapping.preimage(world)
        return (move_points(target.grid.world_to_voxel, world)[:2] if target.is_picture else world).T
