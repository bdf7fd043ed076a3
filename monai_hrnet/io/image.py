"""An image with its geometry, whatever it was read from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.scanned import scanned_field, without_blended_rim
from monai_hrnet.intensity.labels import holds_labels
from monai_hrnet.intensity.normalise import thinned
from monai_hrnet.io.timing import PetTiming

_AIR_HU = -1000.0


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 in place of NaN and infinity, which mark voxels that have no data."""
    if values.dtype.kind != "f" or np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        return values
    return np.where(np.isfinite(values), values, values.dtype.type(0))


def _native(values: np.ndarray) -> np.ndarray:
    """Compiled kernels would read another byte order as if it were ours."""
    return values.astype(values.dtype.newbyteorder("="), copy=False)


@dataclass(eq=False)
class Image:
    """Frames are (x, y, z) arrays, read one at a time: a dynamic scan's time points, or a picture's channels.

    Attributes:
        name: what messages call it.
        is_picture: whether it has pixels only, and no place in a scanner.
        sidecar: BIDS fields to carry over, none of which identifies a patient.
        geo_tags: a GeoTIFF's georeferencing.
        no_data: the value that marks a picture's missing pixels, if its file names one.
        form_code: NIfTI's code for the kind of space that it lies in, such as 4 for MNI.
        time_step_s: NIfTI's time between frames.
        files: what it was read from.
        notes: what the user should know about how it was read. They name no file.
    """

    name: str
    grid: Grid
    frame_count: int
    read_frames: Callable[[], Iterator[np.ndarray]]
    is_picture: bool = False
    is_tiff: bool = False
    sidecar: dict[str, Any] = field(default_factory=dict)
    geo_tags: Sequence[tuple[Any, ...]] = ()
    no_data: float | None = None
    form_code: int = 1
    time_step_s: float = 1.0
    files: tuple[Path, ...] = ()
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_frames(cls, name: str, grid: Grid, frames: Sequence[np.ndarray] | np.ndarray, **details: Any) -> Image:
        return cls(name, grid, len(frames), partial(iter, frames), **details)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the voxels, as the file may be gone when it is opened."""
        state = {part.name: getattr(self, part.name) for part in fields(self)}
        return state | {"read_frames": partial(iter, list(self.frames()))}

    @property
    def is_volume(self) -> bool:
        return min(self.grid.shape) > 1

    @cached_property
    def is_labels(self) -> bool:
        """Whether it is a label map, whose values must not be interpolated. A dynamic scan never is."""
        return (self.is_picture or self.frame_count == 1) and all(holds_labels(frame) for frame in self.frames())

    @cached_property
    def _only_frame(self) -> np.ndarray:
        (frame,) = self.read_frames()
        return _native(frame)

    def frames(self) -> Iterator[np.ndarray]:
        return iter([self._only_frame]) if self.frame_count == 1 else map(_native, self.read_frames())

    @cached_property
    def timing(self) -> PetTiming:
        return PetTiming.from_bids(self.sidecar, self.frame_count, self.name)

    @property
    def durations_s(self) -> np.ndarray:
        """Equal, where no sidecar gives them."""
        return np.array(self.timing.durations_s or [1] * self.frame_count, float)

    @cached_property
    def _over_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """The duration-weighted mean, and where any frame is a number."""
        mean, is_known = np.zeros(self.grid.shape, np.float32, order="F"), np.zeros(self.grid.shape, bool, order="F")
        for frame, weight in zip(self.frames(), self.durations_s / self.durations_s.sum(), strict=True):
            mean += np.float32(weight) * finite(frame)
            is_known |= np.isfinite(frame)
        return mean, is_known

    @cached_property
    def _mean(self) -> np.ndarray:
        return finite(self._only_frame) if self.frame_count == 1 else self._over_frames[0]

    @cached_property
    def reference(self) -> np.ndarray:
        """What is registered: the only frame, or the duration-weighted mean."""
        if self._mean.min() == self._mean.max():
            raise InputError(f"{self.name}: the image is constant, so there is nothing to align.")
        return self._mean

    @cached_property
    def has_data(self) -> np.ndarray | None:
        """Where it was measured, or None for everywhere.

        It wasn't where it is NaN or `no_data`, nor where a volume's zeros lie outside its scanned field.
        """
        if self.is_picture:
            mask = np.any([np.isfinite(frame) & (frame != self.no_data) for frame in self.frames()], 0)
        else:
            mask = np.isfinite(self._only_frame) if self.frame_count == 1 else self._over_frames[1]
        if self.is_volume and not self.is_labels and (is_zero := (self._mean == 0) & mask).any():
            scanned = scanned_field(mask & ~is_zero)
            mask = mask & without_blended_rim(scanned, self._mean) if (is_zero & ~scanned).any() else mask
        return None if mask.all() else mask

    @cached_property
    def background(self) -> float:
        """What stands where there is no data: `no_data`, air for a CT in Hounsfield units, and otherwise 0."""
        if self.no_data is not None or not self.is_volume or self.frame_count > 1:
            return self.no_data or 0.0
        some = thinned(self._mean).astype(np.float32)
        is_air, is_water = np.abs(some - _AIR_HU) < 50, np.abs(some - 20) < 150
        return _AIR_HU if is_air.mean() > 0.1 and is_water.mean() > 0.02 else 0.0

    def planes(self) -> np.ndarray:
        """A 2D image as (channels, rows, columns). Missing pixels take the others' median, and so draw no eye."""
        frames = [finite(frame) for frame in self.frames()] if self.is_picture else [self.reference]
        if self.no_data is not None and self.has_data is not None and self.has_data.any():
            frames = [np.where(self.has_data, one, np.median(one[self.has_data]).astype(one.dtype)) for one in frames]
        planes = np.stack([frame.squeeze().T for frame in frames])
        if all(plane.min() == plane.max() for plane in planes[:3]):
            raise InputError(f"{self.name}: the image is constant, so there is nothing to align.")
        return planes
