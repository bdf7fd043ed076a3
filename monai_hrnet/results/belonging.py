"""A space, and the checks that whatever is given for it belongs to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.filters import shrink_to
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.intensity.normalise import display_window
from monai_hrnet.io.image import Image
from monai_hrnet.results.label_fit import fit_labels

_ANATOMY_MM = 1.7  # fine enough to show the cortex
_SAME_SPACE_MM = 1.0
_POINT_MARGIN_MM = 100


@dataclass(frozen=True)
class Space:
    """All that is kept of an image in order to put others on its grid. An MRI's `anatomy` is kept too."""

    grid: Grid
    is_picture: bool
    geo_tags: Sequence[Sequence[Any]] = ()
    form_code: int = 1
    read_anatomy: Callable[[], Image] | None = None

    @classmethod
    def of(cls, image: Image, is_anatomy: bool = False) -> Space:
        read = partial(anatomy_of, image) if is_anatomy and image.is_volume else None
        return cls(image.grid, image.is_picture, image.geo_tags, image.form_code, read)

    @cached_property
    def anatomy(self) -> Image | None:
        return self.read_anatomy() if self.read_anatomy else None


def anatomy_of(mri: Image) -> Image:
    """A small copy in grey levels, which is enough to recognise its labels by."""
    values, grid = shrink_to(mri.reference, mri.grid, _ANATOMY_MM)
    low, high = display_window(values, 99.5)
    levels = np.subtract(values, np.float32(low), dtype=np.float32)
    levels *= np.float32(255 / (high - low))
    return Image.from_frames("the MRI", grid, [levels.clip(0, 255, out=levels).astype(np.uint8)])


def _check_extent(image: Image, space: Space) -> None:
    own = space.grid
    if space.is_picture and image.grid.shape != own.shape:
        sizes = ["×".join(map(str, grid.shape[: grid.dimensions])) for grid in (image.grid, own)]
        raise InputError(
            f"{image.name} is {sizes[0]}, but this direction takes pictures of {sizes[1]}; check --inverse."
        )
    corners = image.grid.corners(), own.corners()
    if (corners[0].min(1) > corners[1].max(1)).any() or (corners[0].max(1) < corners[1].min(1)).any():
        raise InputError(
            f"{image.name} lies wholly outside the space that this direction starts from; check --inverse."
        )


def check_image(image: Image, is_labels: bool, source: Space, other: Space, to_source: PointMapping) -> None:
    """Refuses an image that isn't in the `source` space. `to_source` takes the `other` space's points there."""
    _check_extent(image, source)
    if not image.is_volume:
        return
    corners = (other.grid.corners() + other.grid.centre[:, None]) / 2
    spaces_differ = np.linalg.norm(to_source(corners) - corners, axis=0).mean() > _SAME_SPACE_MM
    is_in_other = spaces_differ and image.grid.shares_lattice(other.grid) and not image.grid.shares_lattice(source.grid)
    # Right labels may lie on any grid, so their content speaks first wherever it can.
    if is_labels and source.anatomy:
        fit = fit_labels(image, source.anatomy)
        if fit.fault:
            carried = " They lie on the PET's grid, so they may have been carried there already." * is_in_other
            raise InputError(f"{image.name}: these labels are not this MRI's: {fit.fault}.{carried}")
        is_in_other &= not fit.follows_edges
    elif is_labels and other.anatomy and spaces_differ:
        is_in_other |= fit_labels(image, other.anatomy).follows_edges
    if is_in_other:
        raise InputError(f"{image.name} lies in the other space, where this direction ends; check --inverse.")


def check_points(points: np.ndarray, space: Space) -> None:
    """Single points may lie anywhere, but not all of them far away."""
    margin = max(_POINT_MARGIN_MM / space.grid.spacing_mm.min(), 0.25 * max(space.grid.shape))
    if points.size and not space.grid.contains(points, -margin).any():
        raise InputError(
            "Every point lies far outside the image that this direction starts from; check their units, and --inverse."
        )
