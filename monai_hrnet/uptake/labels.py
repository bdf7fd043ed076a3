"""A label map, read and checked against the MRI that it is said to belong to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.io.image import Image, finite
from monai_hrnet.io.read import read_image


def read_labels(source: Any, orientation: str | None = None) -> Image:
    image = read_image(source, orientation, "label map")
    if image.is_volume and image.frame_count == 1 and not image.is_labels:
        # Scale factors in a header leave whole numbers a little off.
        values = finite(next(image.frames()))
        if np.allclose(values, np.rint(values), 0, 1e-3):
            image = Image.from_frames(image.name, image.grid, [np.rint(values)], files=image.files)
    if not image.is_volume or not image.is_labels or not finite(next(image.frames())).any():
        raise InputError(
            f"{image.name}: not a label map, which is one volume of patches of whole numbers, with 0 for none."
        )
    return image


@dataclass(frozen=True)
class NumberedLabels:
    """`numbers` has n + 1 where the map has `labels[n]`, on the smallest part of its grid that holds them all."""

    labels: list[int]
    numbers: np.ndarray
    grid: Grid

    @classmethod
    def of(cls, image: Image) -> NumberedLabels:
        values = finite(next(image.frames()))
        is_labelled = values != 0
        spans = [np.flatnonzero(is_labelled.any(tuple({0, 1, 2} - {axis})))[[0, -1]] for axis in range(3)]
        box = tuple(slice(first, last + 1) for first, last in spans)
        values, is_labelled = values[box], is_labelled[box]
        labels, numbers = np.unique(values[is_labelled]), np.zeros(values.shape, np.float32, order="F")
        numbers[is_labelled] = np.searchsorted(labels, values[is_labelled]) + 1
        grid = Grid(values.shape, image.grid.voxel_to_world @ translation(np.array(spans)[:, 0]))
        return cls([int(label) for label in labels], numbers, grid)
