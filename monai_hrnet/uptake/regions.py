"""Uptake in each region of a label map."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError, SuspectResultWarning
from monai_hrnet.host import own_settings
from monai_hrnet.io.image import Image
from monai_hrnet.io.read import read_image
from monai_hrnet.results.belonging import check_image
from monai_hrnet.results.folder import MOVING_COPY, SavedResult, load_result
from monai_hrnet.results.registration import warn_if_suspect
from monai_hrnet.uptake.labels import NumberedLabels, read_labels
from monai_hrnet.uptake.names import built_in_names, read_names
from monai_hrnet.uptake.selection import Names, Region, RegionSettings, pool, window_seconds
from monai_hrnet.uptake.sums import LabelSums, PosedLabels, frame_values

Row = dict[str, Any]
COLUMNS = (
    "label",
    "frame",
    "start_s",
    "duration_s",
    "mean",
    "sd",
    "voxels",
    "volume_ml",
    "coverage",
    "suvr",
    "units",
    "name",
)
_LEAST_REFERENCE_COVERAGE = 0.75


@dataclass(frozen=True)
class Uptake:
    """`curves` is a dynamic scan's wide table, with a row for each frame. `doubts` make the figures suspect."""

    rows: list[Row]
    curves: list[Row]
    doubts: list[str]


def _figures(parts: Sequence[tuple[float, LabelSums]], members: np.ndarray) -> dict[str, np.ndarray]:
    """For each row of `members`, over one or more poses with their shares of the time."""
    figures = []
    for share, sums in parts:
        voxels, total, squares, covered, size = (members @ getattr(sums, name) for name in vars(sums))
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total / voxels
            figures.append(
                share * np.array([mean, np.sqrt((squares / voxels - mean**2).clip(0)), voxels, covered / size])
            )
    return dict(zip(("mean", "sd", "voxels", "coverage"), np.sum(figures, 0), strict=True))


def _regions_of(labels: list[int], settings: RegionSettings, source: str) -> list[Region]:
    names = read_names(settings.names) if settings.names else built_in_names(labels)
    regions = [Region(names.get(label, ""), (label,)) for label in labels]
    for name, parts in settings.merge:
        if any(name.lower() == str(one).lower() for one in regions):
            raise InputError(f"--merge: {source} has a region {name} already; choose another name.")
        regions.append(Region(name, pool(parts, regions, source)))
    return regions


def _timing_of(pet: Image, number: int) -> Row:
    starts, durations = pet.timing.starts_s, pet.timing.durations_s
    return {"frame": number + 1, "start_s": starts and starts[number], "duration_s": durations and durations[number]}


def _curves(regions: Sequence[Region], frames: Sequence[tuple[Row, dict[str, np.ndarray]]]) -> list[Row]:
    names = [str(one) for one in regions]
    columns = [
        name if names.count(name) == 1 else f"{name}_{one.label}" for name, one in zip(names, regions, strict=True)
    ]
    curves = []
    for timing, figures in frames:
        start, duration = timing["start_s"], timing["duration_s"]
        times = {"frame_start": start, "frame_end": None if None in (start, duration) else start + duration}
        curves.append(times | dict(zip(columns, figures["mean"].tolist(), strict=False)))
    return curves


@own_settings()
def measure_uptake(saved: SavedResult, label_map: Image, settings: RegionSettings) -> Uptake:
    if not (saved.folder / MOVING_COPY).exists() or saved.settings.inverted:
        raise InputError(f"{saved.folder} holds no PET volume that was registered to an MRI, so it has no regions.")
    pet = read_image(saved.folder / MOVING_COPY)
    check_image(label_map, True, saved.fixed, saved.moving, saved.mapping)
    atlas = NumberedLabels.of(label_map)
    regions = _regions_of(atlas.labels, settings, label_map.name)
    reference = pool(settings.reference, regions, label_map.name)
    members = np.array(
        [np.isin(atlas.labels, labels) for labels in (*(one.labels for one in regions), reference)], float
    )
    # A static scan is its own window, so that one study can hold both kinds.
    seconds = window_seconds(pet.timing, settings.minutes) if settings.minutes and pet.frame_count > 1 else None

    frames: list[tuple[Row, dict[str, np.ndarray]]] = []
    in_window: dict[PosedLabels, tuple[float, Any]] = {}
    for number, (posed, values) in enumerate(
        frame_values(atlas, pet, saved.frame_mappings or [saved.mapping] * pet.frame_count)
    ):
        frames.append((_timing_of(pet, number), _figures([(1, posed.sums(values))], members)))
        if seconds is not None and seconds[number]:
            held, total = in_window.get(posed, (0.0, 0))
            in_window[posed] = held + seconds[number], total + seconds[number] * values
    curves = _curves(regions, frames) if len(frames) > 1 else []
    if seconds is not None and settings.minutes:
        parts = [(held / seconds.sum(), posed.sums(total / held)) for posed, (held, total) in in_window.items()]
        start_s = 60 * settings.minutes[0] + (pet.timing.injection_s or 0)
        frames = [({"frame": None, "start_s": start_s, "duration_s": float(seconds.sum())}, _figures(parts, members))]

    doubts = []
    if reference:
        named, coverage = ", ".join(settings.reference), min(figures["coverage"][-1] for _, figures in frames)
        if not any(figures["voxels"][-1] for _, figures in frames):
            raise InputError(f"The reference region ({named}) lies outside the PET's field of view.")
        if coverage < _LEAST_REFERENCE_COVERAGE:
            in_full = ", ".join(str(one) for one in regions if one.label in reference)
            doubts.append(
                f"The PET covers only {coverage:.0%} of the reference ({named}: {in_full}), which biases every SUVR."
            )
    voxel_ml, rows = abs(np.linalg.det(pet.grid.voxel_to_world)) / 1000, []
    for n, region in enumerate(regions):
        for timing, figures in frames:
            mean, sd, voxels, coverage = (figures[name][n].item() for name in ("mean", "sd", "voxels", "coverage"))
            level = figures["mean"][-1].item()
            measured = {"mean": mean, "sd": sd, "voxels": round(voxels), "volume_ml": float(voxels * voxel_ml)}
            measured |= {"coverage": round(coverage, 4), "suvr": mean / level if level > 0 else np.nan}
            rows.append(
                {"label": region.label, **timing, **measured, "units": pet.sidecar.get("Units"), "name": region.name}
            )
    return Uptake(rows, curves, doubts)


def regional_uptake(
    result: Path | str | SavedResult,
    labels: Any,
    reference: Names = (),
    orientation: str | None = None,
    *,
    names: Path | str | None = None,
    merge: Mapping[str, Names] | Sequence[str] | None = None,
    minutes: str | Sequence[float] | None = None,
) -> list[Row]:
    """One row for each region and frame, with the keys in `COLUMNS`. It warns if they are suspect.

    Args:
        result: a saved result for volumes.
        labels: a label map that was made on the MRI, on any grid.
        reference: numbers or names of the regions whose pooled mean is the SUVR's denominator.
        orientation: of a label map whose header has none.
        names: a FreeSurfer colour table or a BIDS `dseg.tsv`. FreeSurfer's own names are built in.
        merge: more regions, each a name and its parts.
        minutes: a dynamic scan's window after the injection, such as (50, 70), in place of its frames.
    """
    saved = result if isinstance(result, SavedResult) else load_result(result)
    uptake = measure_uptake(
        saved, read_labels(labels, orientation), RegionSettings.of(reference, names, merge, minutes)
    )
    warn_if_suspect(saved.quality)
    for doubt in uptake.doubts:
        warnings.warn(doubt, SuspectResultWarning, stacklevel=2)
    return uptake.rows
