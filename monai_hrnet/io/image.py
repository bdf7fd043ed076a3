"""An image with its geometry, whatever it was read from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.intensity.labels import holds_labels


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 in place of NaN and infinity, which mark voxels that have no data."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return values
    return np.where(np.isfinite(values), values, values.dtype.type(0))


@dataclass(eq=False)
class Image:
    """Frames are (x, y, z) arrays, read one at a time: a dynamic scan's time points, or a picture's channels.

    Attributes:
        name: what messages call it.
        is_picture: whether it has pixels only, and no place in a scanner.
        sidecar: BIDS fields to carry over, none of which identifies a patient.
        geo_tags: a GeoTIFF's georeferencing.
        files: what it was read from.
        notes: what the user should know about how it was read.
    """

    name: str
    grid: Grid
    frame_count: int
    read_frames: Callable[[], Iterator[np.ndarray]]
    is_picture: bool = False
    is_tiff: bool = False
    sidecar: dict[str, Any] = field(default_factory=dict)
    geo_tags: Sequence[tuple[Any, ...]] = ()
    files: tuple[Path, ...] = ()
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_frames(cls, name: str, grid: Grid, frames: Sequence[np.ndarray] | np.ndarray, **details: Any) -> "Image":
        return cls(name, grid, len(frames), lambda: iter(frames), **details)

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
        return frame

    def frames(self) -> Iterator[np.ndarray]:
        return iter([self._only_frame]) if self.frame_count == 1 else self.read_frames()

    @property
    def durations_s(self) -> np.ndarray:
        """Equal, where no sidecar gives them."""
        return np.array(self.sidecar.get("FrameDuration", [1] * self.frame_count), float)

    @cached_property
    def reference(self) -> np.ndarray:
        """What is registered: the only frame, or the duration-weighted mean."""
        if self.frame_count == 1:
            mean = finite(self._only_frame)
        else:
            mean = np.zeros(self.grid.shape, np.float32, order="F")
            for frame, weight in zip(self.frames(), self.durations_s / self.durations_s.sum(), strict=True):
                mean += np.float32(weight) * finite(frame)
        if mean.min() == mean.max():
            raise InputError(f"{self.name}: the image is constant, so there is nothing to align.")
        return mean

    def planes(self) -> np.ndarray:
        """A 2D image as (channels, rows, columns)."""
        frames = [finite(frame) for frame in self.frames()] if self.is_picture else [self.reference]
        planes = np.stack([frame.squeeze().T for frame in frames])
        if all(plane.min() == plane.max() for plane in planes[:3]):
            raise InputError(f"{self.name}: the image is constant, so there is nothing to align.")
        return planes
