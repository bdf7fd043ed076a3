"""A DICOM series through pydicom: classic or enhanced, static or dynamic."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import pixel_array

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.dicom_sidecar import pet_sidecar
from monai_hrnet.io.formats import check_size
from monai_hrnet.io.image import Image
from monai_hrnet.io.space import FLIP, checked_grid

_SAME_PLACE_MM = 0.02
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence",
    "PixelValueTransformationSequence", "FrameContentSequence",
)  # fmt: skip


@dataclass
class _Slice:
    """One plane of a file. `tags` are searched in order: an enhanced file has some for each plane."""

    path: Path
    index: int | None
    tags: list[pydicom.Dataset]

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((tags.get(keyword) for tags in self.tags if tags.get(keyword) not in (None, "")), default)

    def vector(self, keyword: str) -> np.ndarray:
        if self.get(keyword) is None:
            raise InputError(f"{self.path}: has no {keyword}, so its place is unknown.")
        return np.array(self.get(keyword), float)

    def time(self) -> tuple[Any, ...]:
        stamp = (
            self.get("FrameAcquisitionDateTime")
            or f"{self.get('AcquisitionDate', '')}{self.get('AcquisitionTime', '')}"
        )
        position = self.get("TemporalPositionIndex") or self.get("TemporalPositionIdentifier", 0)
        return float(self.get("FrameReferenceTime", 0)), int(position), str(stamp)

    def values(self) -> np.ndarray:
        """MONOCHROME1 is only a way to show them, so it changes nothing."""
        with reading(self.path), warnings.catch_warnings(action="ignore"):
            stored = pixel_array(self.path, index=self.index)
        slope, intercept = float(self.get("RescaleSlope", 1)), float(self.get("RescaleIntercept", 0))
        return stored * slope + intercept


def _slices_of(path: Path, header: pydicom.Dataset) -> list[_Slice]:
    if "PerFrameFunctionalGroupsSequence" not in header:
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path}: holds several frames without their positions; convert it with dcm2niix.")
        return [_Slice(path, None, [header])]
    slices = []
    for index, own in enumerate(header.PerFrameFunctionalGroupsSequence):
        groups = [own, *header.get("SharedFunctionalGroupsSequence", [])]
        tags = [group[key][0] for group in groups for key in _FUNCTIONAL_GROUPS if group.get(key)]
        slices.append(_Slice(path, index, [*tags, header]))
    return slices


def _only_series(path: Path) -> list[_Slice]:
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    series: dict[str, dict[str, tuple[Path, pydicom.Dataset]]] = defaultdict(dict)
    for file in files:
        named_dicom = file.suffix.lower() in (".dcm", ".ima") and not file.name.startswith(".")
        if not is_dicom(file) and not named_dicom:
            continue
        with reading(file):
            header = pydicom.dcmread(file, stop_before_pixels=True)
            if "Rows" in header:
                # A copy of a file, as sync tools leave, counts once.
                series[header.get("SeriesInstanceUID", "")][header.get("SOPInstanceUID", str(file))] = file, header
            elif "Image Storage" in header.file_meta.MediaStorageSOPClassUID.name:
                raise InputError(f"{file}: the file is truncated: it has no image.")
    if not series:
        raise InputError(f"{path}: holds no DICOM images.")
    if len(series) > 1:
        firsts = [(next(iter(members.values()))[1], len(members)) for members in series.values()]
        listed = "; ".join(
            f"series {h.get('SeriesNumber', '?')} ({h.get('Modality', '?')}, {n} files)" for h, n in firsts
        )
        raise InputError(f"{path}: holds {len(series)} series: {listed}. Put the one you want in its own folder.")
    return [part for file, header in next(iter(series.values())).values() for part in _slices_of(file, header)]


def _arrange(slices: list[_Slice], name: str) -> tuple[Grid, list[list[_Slice]]]:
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
    places = [sorted(ordered[a:b], key=_Slice.time) for a, b in zip(starts, [*starts[1:], len(ordered)], strict=True)]
    if len({len(place) for place in places}) > 1:
        raise InputError(f"{name}: some positions have more slices than others, so files are missing or extra.")
    if len({part.time() for part in places[0]}) < len(places[0]):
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
    # pydicom's warnings quote the values that they object to, which can be names.
    with warnings.catch_warnings(action="ignore"):
        slices = _only_series(path)
        if slices[0].get("SamplesPerPixel", 1) != 1:
            raise InputError(f"{path}: holds colour screen captures, not a scan.")
        grid, frames = _arrange(slices, str(path))
        sidecar = pet_sidecar([frame[0].get for frame in frames]) if slices[0].get("Modality") == "PT" else {}

    def read_frames() -> Iterator[np.ndarray]:
        return (np.array([part.values() for part in frame], np.float32).T for frame in frames)

    return Image(str(path), grid, len(frames), read_frames, sidecar=sidecar)
