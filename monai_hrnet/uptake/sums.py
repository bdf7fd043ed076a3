"""Sums over each label's voxels, on the PET's own grid so that its values are never interpolated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.io.image import Image
from monai_hrnet.uptake.labels import NumberedLabels


@dataclass(frozen=True)
class LabelSums:
    """Each is (labels,). `covered` and `size` count the label map's own voxels, and the rest the PET's."""

    voxels: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    covered: np.ndarray
    size: np.ndarray


class PosedLabels:
    """The labels as they lie on the PET while the head holds one pose."""

    def __init__(self, atlas: NumberedLabels, pet: Image, mapping: PointMapping) -> None:
        self.mapping, self.bins = mapping, len(atlas.labels) + 1
        on_pet = Resampler(mapping.inverse(pet.grid), atlas.grid, pet.grid)(atlas.numbers, nearest=True)[0]
        self.places = np.nonzero((on_pet > 0) if pet.has_data is None else (on_pet > 0) & pet.has_data)
        self.numbers = on_pet[self.places].astype(np.intp)
        seen = Resampler(mapping, pet.grid, atlas.grid).coverage(pet.has_data)
        numbers = atlas.numbers.ravel("F").astype(np.intp)
        self.size, self.covered = (
            np.bincount(part, minlength=self.bins)[1:] for part in (numbers, numbers[seen.ravel("F")])
        )

    def sums(self, values: np.ndarray) -> LabelSums:
        """Of a frame's values at `places`."""
        known = np.isfinite(values)
        voxels, total, squares = (
            np.bincount(self.numbers[known], part, self.bins)[1:] for part in (None, values[known], values[known] ** 2)
        )
        placed = np.bincount(self.numbers, minlength=self.bins)[1:]
        return LabelSums(
            voxels, total, squares, self.covered * np.where(placed > 0, voxels / placed.clip(1), 1), self.size
        )


def frame_values(
    atlas: NumberedLabels, pet: Image, mappings: Sequence[PointMapping]
) -> Iterator[tuple[PosedLabels, np.ndarray]]:
    posed = None
    for frame, mapping in zip(pet.frames(), mappings, strict=True):
        if posed is None or posed.mapping is not mapping:
            posed = PosedLabels(atlas, pet, mapping)
        yield posed, frame[posed.places].astype(np.float64)
