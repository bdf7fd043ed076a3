"""A found mapping between two spaces, which carries images and points from one to the other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.scanned import extended
from monai_hrnet.io.image import Image, finite
from monai_hrnet.io.read import read_image
from monai_hrnet.io.tensors import to_metatensor
from monai_hrnet.results.belonging import Space, check_image, check_points

if TYPE_CHECKING:
    from monai.data import MetaTensor


def _resampled(resampler: Resampler, image: Image, frame: np.ndarray, nearest: bool) -> np.ndarray:
    has_data, frame = image.has_data, finite(frame)
    if has_data is not None and not nearest:
        frame = extended(frame, has_data)
    values, inside = resampler(frame, nearest, has_data=has_data)
    if image.background:
        values[~inside] = image.background
    return values


@dataclass(frozen=True)
class SpaceMapping:
    """`mapping` takes the fixed space's points to the moving space's, and so brings images the other way.

    `frame_mappings` has one for each frame of a dynamic scan, in which the head may have moved.
    """

    mapping: PointMapping
    fixed: Space
    moving: Space
    frame_mappings: Sequence[PointMapping]

    @cached_property
    def _inverse(self) -> SpaceMapping:
        inverses = {one: one.inverse(self.moving.grid) for one in {self.mapping, *self.frame_mappings}}
        return SpaceMapping(
            inverses[self.mapping], self.moving, self.fixed, [inverses[one] for one in self.frame_mappings]
        )

    def inverse(self) -> SpaceMapping:
        return self._inverse

    def onto(self, grid: Grid) -> SpaceMapping:
        """The same, with another grid for the fixed space."""
        return SpaceMapping(self.mapping, replace(self.fixed, grid=grid), self.moving, self.frame_mappings)

    def _mappings_for(self, image: Image) -> Iterator[PointMapping]:
        is_the_series = not image.is_picture and image.frame_count == len(self.frame_mappings)
        return iter(self.frame_mappings) if is_the_series else repeat(self.mapping, image.frame_count)

    def resample(self, image: Image, labels: bool = False) -> Image:
        """`image` on the fixed grid, one frame at a time, and each from its original once."""
        as_picture = self.fixed.is_picture and image.is_picture

        def frames() -> Iterator[np.ndarray]:
            resampler = None
            for frame, mapping in zip(image.frames(), self._mappings_for(image), strict=True):
                if resampler is None or resampler.mapping is not mapping:
                    resampler = Resampler(mapping, image.grid, self.fixed.grid)
                values = _resampled(resampler, image, frame, labels)
                keeps_type = as_picture and frame.dtype.kind != "f" and not labels
                yield np.rint(values, out=values).astype(frame.dtype) if keeps_type else values

        placed: dict[str, Any] = {"grid": self.fixed.grid, "is_picture": self.fixed.is_picture, "files": ()}
        placed |= {"geo_tags": self.fixed.geo_tags, "form_code": self.fixed.form_code}
        return replace(image, read_frames=list(frames()).__iter__ if as_picture else frames, **placed)

    def carry(self, image: Image, labels: bool | None = None) -> Image:
        """As `resample`, for an image from elsewhere, which must belong to the moving space."""
        is_labels = image.is_labels if labels is None else labels
        check_image(image, is_labels, self.moving, self.fixed, self.mapping)
        return self.resample(image, is_labels)

    def field_of_view(self, image: Image) -> np.ndarray:
        """Where on the fixed grid `image` has data, in every frame."""
        resamplers = (Resampler(mapping, image.grid, self.fixed.grid) for mapping in set(self._mappings_for(image)))
        return reduce(np.logical_and, (one.coverage(image.has_data) for one in resamplers)).view(np.uint8)

    def apply(self, other: Any, labels: bool | None = None, orientation: str | None = None) -> "MetaTensor":
        """Another image from the moving space, on the fixed grid."""
        return to_metatensor(self.carry(read_image(other, orientation), labels))

    def apply_to_points(self, points: np.ndarray, inverse: bool = False) -> np.ndarray:
        """Carries (n, 3) RAS millimetres, or a picture's (n, 2) columns and rows, the way that images go."""
        source, target = (self.fixed, self.moving) if inverse else (self.moving, self.fixed)
        world = np.asarray(points, float).T
        if source.is_picture:
            world = move_points(source.grid.voxel_to_world, np.vstack([world[:2], np.zeros(world.shape[1])]))
        check_points(world, source)
        world = self.mapping(world) if inverse else self.mapping.preimage(world)
        return (move_points(target.grid.world_to_voxel, world)[:2] if target.is_picture else world).T
