"""The slices in a folder of DICOM files: classic, enhanced or a SPECT reconstruction."""

import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import iter_pixels
from pydicom.uid import ImplicitVRLittleEndian

from monai_hrnet.errors import InputError, reading

_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "PixelValueTransformationSequence",
    "FrameContentSequence", "RealWorldValueMappingSequence", "PETFrameCorrectionFactorsSequence", "MREchoSequence",
    "CardiacSynchronizationSequence",
)  # fmt: skip
_FILTERS_LOCK = threading.RLock()  # threads share the warning filters
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # what a file with no preamble starts with


@dataclass
class Slice:
    """One plane of a file. `tags` are searched in order: an enhanced file has some for each plane."""

    path: Path
    index: int | None
    tags: list[Any]

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((value for tags in self.tags if (value := tags.get(keyword)) not in (None, "")), default)

    def vector(self, keyword: str) -> np.ndarray:
        if self.get(keyword) is None:
            raise InputError(f"{self.path}: has no {keyword}, so its place is unknown.")
        return np.array(self.get(keyword), float)


@contextmanager
def without_warnings() -> Iterator[None]:
    """pydicom's warnings quote the values that they object to, which can be names."""
    with _FILTERS_LOCK, warnings.catch_warnings(action="ignore"):
        yield


def looks_like_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
    return is_dicom(path) or (start[:2] in _FIRST_GROUPS and start[3:] == b"\0")


def _open(path: Path, **options: Any) -> pydicom.Dataset:
    file = pydicom.dcmread(path, force=looks_like_dicom(path), **options)
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return file


def read_planes(slices: Sequence[Slice]) -> Iterator[np.ndarray]:
    """Their real values, in order. MONOCHROME1 is only a way to show them, so it changes nothing."""
    stored: dict[tuple[Path, int | None], np.ndarray] = {}
    for part in slices:
        if (part.path, part.index) not in stored:
            indices = (
                [other.index or 0 for other in slices if other.path == part.path] if part.index is not None else [0]
            )
            with reading(part.path), without_warnings():
                # From a path, only the wanted planes are read; but that way knows no deflated or bare file.
                syntax = part.tags[-1].file_meta.TransferSyntaxUID
                source = part.path if is_dicom(part.path) and not syntax.is_deflated else _open(part.path)
                planes = list(iter_pixels(source, indices=indices))
            keys = [(part.path, None if part.index is None else index) for index in indices]
            stored.update(zip(keys, planes, strict=True))
        plane = stored.pop((part.path, part.index))
        yield plane * float(part.get("RescaleSlope", 1)) + float(part.get("RescaleIntercept", 0))


def _spect_slices(path: Path, header: pydicom.Dataset, shared: list[Any]) -> list[Slice]:
    detector = (header.get("DetectorInformationSequence") or [{}])[0]
    count, first = int(header.NumberOfFrames), Slice(path, 0, [detector, header])
    if "RECON TOMO" not in header.get("ImageType", ()) or not first.get("SpacingBetweenSlices"):
        raise InputError(f"{path}: holds several frames without their positions; convert it with dcm2niix.")
    directions = first.vector("ImageOrientationPatient")
    step = np.cross(directions[:3], directions[3:]) * float(header.SpacingBetweenSlices)
    positions = (first.vector("ImagePositionPatient") + np.arange(count)[:, None] * step).tolist()
    return [Slice(path, n, [{"ImagePositionPatient": at}, detector, *shared]) for n, at in enumerate(positions)]


def _slices_of(path: Path, header: pydicom.Dataset) -> list[Slice]:
    if "MOSAIC" in header.get("ImageType", ()):
        raise InputError(f"{path}: is a Siemens mosaic, with many slices in one picture; convert it with dcm2niix.")
    shared = [*header.get("RadiopharmaceuticalInformationSequence", [])[:1], header]
    if "PerFrameFunctionalGroupsSequence" not in header:
        is_stack = int(header.get("NumberOfFrames") or 1) > 1
        return _spect_slices(path, header, shared) if is_stack else [Slice(path, None, shared)]
    slices = []
    for index, own in enumerate(header.PerFrameFunctionalGroupsSequence):
        groups = [own, *header.get("SharedFunctionalGroupsSequence", [])]
        tags = [group[key][0] for group in groups for key in _FUNCTIONAL_GROUPS if group.get(key)]
        slices.append(Slice(path, index, [*tags, *shared]))
    return slices


def only_series(path: Path) -> list[Slice]:
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    series: dict[str, dict[str, tuple[Path, pydicom.Dataset]]] = defaultdict(dict)
    for file in files:
        named_dicom = file.suffix.lower() in (".dcm", ".ima") and not file.name.startswith(".")
        if not looks_like_dicom(file) and not named_dicom:
            continue
        with reading(file):
            header = _open(file, stop_before_pixels=True)
            if "Rows" in header:
                # A copy of a file, as sync tools leave, counts once.
                series[header.get("SeriesInstanceUID", "")][header.get("SOPInstanceUID", str(file))] = file, header
            elif "Image Storage" in (header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID).name:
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


def main_stack(slices: list[Slice]) -> tuple[list[Slice], list[str]]:
    """Without any localiser and later echoes, and a note for each thing that was left out."""
    notes = []
    directions = [tuple(part.vector("ImageOrientationPatient").round(2) + 0) for part in slices]
    usual = np.array(Counter(directions).most_common(1)[0][0])
    is_turned = [not np.allclose(direction, usual, atol=0.1) for direction in directions]
    is_named = ["LOCALIZER" in part.get("ImageType", ()) for part in slices]
    strays = np.array(is_named) | (np.array(is_turned) & (sum(is_turned) <= max(1, len(slices) // 10)))
    if strays.any() and not strays.all():
        slices = [part for part, is_stray in zip(slices, strays, strict=True) if not is_stray]
        notes.append("A localiser in the series was left out.")
    echoes = [
        float(part.get("EchoTime") or part.get("EffectiveEchoTime") or part.get("EchoNumbers", 0)) for part in slices
    ]
    if len(set(echoes)) > 1 and echoes.count(min(echoes)) > 1:
        slices = [part for part, echo in zip(slices, echoes, strict=True) if echo == min(echoes)]
        notes.append(f"The series has {len(set(echoes))} echoes, and the first echo was used.")
    return slices, notes
