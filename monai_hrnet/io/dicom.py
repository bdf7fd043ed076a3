"""A DICOM series through pydicom: classic or enhanced, static or dynamic."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.dicom_files import Slice, main_stack, only_series, read_planes, without_warnings
from monai_hrnet.io.dicom_sidecar import acquired, pet_fields, pet_timing
from monai_hrnet.io.formats import check_size
from monai_hrnet.io.image import Image
from monai_hrnet.io.space import FLIP, checked_grid

_SAME_PLACE_MM = 0.02
_HEAD_DEPTH_MM = 90  # below the top of a whole-body scan


def _time(part: Slice) -> tuple[Any, ...]:
    """Sorts a place's slices into frames, or a gated scan's into gates."""
    position = part.get("TemporalPositionIndex") or part.get("TemporalPositionIdentifier", 0)
    gate = part.get("TriggerTime") or part.get("NominalCardiacTriggerDelayTime", 0)
    is_gated = "GATED" in part.get("SeriesType", ())
    order = float(part.get("FrameReferenceTime", 0)), int(position), acquired(part.get) or datetime.min
    return (float(gate), int(part.get("ImageIndex", 0))) if is_gated else (*order, float(gate))


def _sidecar(frames: list[list[Slice]]) -> dict[str, Any]:
    """The beds of a whole-body scan have their own times, and the head's count."""
    heights = np.array([part.vector("ImagePositionPatient")[2] for part in frames[0]])
    head = int(np.abs(heights - max(heights.max() - _HEAD_DEPTH_MM, heights.mean())).argmin())
    tags = [frame[head].get for frame in frames]
    return pet_fields(tags) | pet_timing(tags, [part.get for part in frames[0]]).to_bids()


def _arrange(slices: list[Slice], name: str) -> tuple[Grid, list[list[Slice]]]:
    """The grid, and each frame's slices in order."""
    first = slices[0]
    directions, spacing = first.vector("ImageOrientationPatient"), first.vector("PixelSpacing")
    size = (first.get("Columns"), first.get("Rows"))
    for part in slices:
        if (part.get("Columns"), part.get("Rows")) != size or not np.allclose(
            np.r_[part.vector("ImageOrientationPatient"), part.vector("PixelSpacing")],
            np.r_[directions, spacing],
            atol=1e-3,
        ):
            raise InputError(f"{name}: its slices differ in size or direction, so they are not one volume.")
    normal = np.cross(directions[:3], directions[3:])
    ordered = sorted(slices, key=lambda part: part.vector("ImagePositionPatient") @ normal)
    positions = np.array([part.vector("ImagePositionPatient") for part in ordered])
    starts = np.flatnonzero(np.diff(positions @ normal, prepend=-np.inf) > _SAME_PLACE_MM)
    places = [sorted(ordered[a:b], key=_time) for a, b in zip(starts, [*starts[1:], len(ordered)], strict=True)]
    if len({len(place) for place in places}) > 1:
        raise InputError(f"{name}: some positions have more slices than others, so files are missing or extra.")
    if len({_time(part) for part in places[0]}) < len(places[0]):
        raise InputError(f"{name}: several slices share a position and a time, so their order is unknown.")

    positions = positions[starts]
    step = (
        (positions[-1] - positions[0]) / (len(places) - 1)
        if len(places) > 1
        else normal * float(first.get("SliceThickness", 1))
    )
    if np.abs(positions - positions[0] - np.arange(len(places))[:, None] * step).max() > 0.1 * np.linalg.norm(step):
        raise InputError(f"{name}: its slices are unevenly spaced, so some are probably missing.")
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([directions[:3] * spacing[1], directions[3:] * spacing[0], step, positions[0]])
    check_size(name, (*size, len(places)), len(places[0]))
    return checked_grid(name, (*size, len(places)), FLIP @ matrix), [list(frame) for frame in zip(*places, strict=True)]


def read_dicom(path: Path) -> Image:
    with without_warnings():
        slices = only_series(path)
        if slices[0].get("SamplesPerPixel", 1) != 1:
            raise InputError(f"{path}: holds colour screen captures, not a scan.")
        slices, notes = main_stack(slices)
        grid, frames = _arrange(slices, str(path))
        sidecar = _sidecar(frames) if slices[0].get("Modality") in ("PT", "NM") else {}

    def read_frames() -> Iterator[np.ndarray]:
        return (np.array(list(read_planes(frame)), np.float32).T for frame in frames)

    return Image(str(path), grid, len(frames), read_frames, sidecar=sidecar, notes=notes)
