"""Uptake in each label, measured on the PET's own grid so that its values are never interpolated."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.io.image import Image, finite
from monai_hrnet.io.read import read_image
from monai_hrnet.results.folder import MOVING_COPY, SavedResult, load_result
from monai_hrnet.results.spaces import Space, SpaceMapping

COLUMNS = ("label", "frame", "start_s", "duration_s", "mean", "sd", "voxels", "volume_ml", "coverage", "suvr", "units")


def _read_labels(source: Any, orientation: str | None) -> tuple[Image, np.ndarray]:
    """The map with its labels numbered from 1, and the labels."""
    image = read_image(source, orientation, "label map")
    values = finite(next(image.frames()))
    labels = np.unique(values[values != 0])
    if (
        not image.is_volume
        or image.frame_count > 1
        or not len(labels)
        or not np.allclose(labels, np.rint(labels), 0, 1e-3)
    ):
        raise InputError(f"{image.name}: a label map is one volume of whole numbers, with 0 for none.")
    numbered = np.zeros_like(values, np.int32)
    numbered[values != 0] = np.searchsorted(labels, values[values != 0]) + 1
    return Image.from_frames(image.name, image.grid, [numbered]), np.rint(labels).astype(np.int64)


def regional_uptake(
    result: Path | str | SavedResult, labels: Any, reference: Sequence[int] = (), orientation: str | None = None
) -> list[dict[str, Any]]:
    """One row for each label and frame, with the keys in `COLUMNS`.

    Args:
        result: a saved result for volumes.
        labels: a label map in the MRI's space, on any grid.
        reference: labels whose pooled mean is the SUVR's denominator.
        orientation: of a label map whose header has none.
    """
    saved = result if isinstance(result, SavedResult) else load_result(result)
    if not (saved.folder / MOVING_COPY).exists():
        raise InputError(f"{saved.folder} has no {MOVING_COPY}; regions are measured on results for volumes.")
    pet = read_image(saved.folder / MOVING_COPY)
    atlas, names = _read_labels(labels, orientation)
    if missing := sorted(set(reference) - set(names.tolist())):
        raise UsageError(f"The reference labels {missing} are not in {atlas.name}.")
    numbered, bins = next(atlas.frames()), len(names) + 1
    on_pet = next(saved.inverse().resample(atlas, labels=True).frames())
    labelled = on_pet > 0
    numbers = on_pet[labelled]
    scanned = SpaceMapping(saved.mapping, Space.of(atlas), saved.moving).field_of_view(pet).astype(bool)
    sizes = np.bincount(numbered[numbered > 0], minlength=bins)[1:]
    coverage = np.bincount(numbered[scanned & (numbered > 0)], minlength=bins)[1:] / sizes
    voxel_ml, pooled = abs(np.linalg.det(pet.grid.voxel_to_world)) / 1000, np.isin(names, reference)

    rows = []
    for frame_number, frame in enumerate(pet.frames()):
        values = frame[labelled].astype(np.float64)
        known = np.isfinite(values)
        counts, sums, squares = (
            np.bincount(numbers[known], part, bins)[1:] for part in (None, values[known], values[known] ** 2)
        )
        if reference and not counts[pooled].any():
            raise InputError(f"The reference labels {list(reference)} lie outside the PET's field of view.")
        with np.errstate(invalid="ignore", divide="ignore"):
            means = sums / counts
            deviations = np.sqrt((squares / counts - means**2).clip(0))
            ratios = means / (sums[pooled].sum() / counts[pooled].sum())
        timing = {
            column: pet.sidecar[key][frame_number] if key in pet.sidecar else None
            for column, key in (("start_s", "FrameTimesStart"), ("duration_s", "FrameDuration"))
        }
        figures = {"mean": means, "sd": deviations, "voxels": counts, "volume_ml": counts * voxel_ml}
        figures |= {"label": names, "coverage": coverage.round(4), "suvr": ratios}
        shared = {"frame": frame_number + 1, "units": pet.sidecar.get("Units"), **timing}
        rows += [shared | {key: column[n].item() for key, column in figures.items()} for n in range(len(names))]
    return sorted(rows, key=lambda row: row["label"])
