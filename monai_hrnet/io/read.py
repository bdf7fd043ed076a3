"""The one way in for images."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from monai_hrnet.errors import InputError, UsageError, reading
from monai_hrnet.host import own_settings
from monai_hrnet.io.fingerprint import with_companions
from monai_hrnet.io.formats import ITK_ENDINGS, NIBABEL_ENDINGS, PICTURE_ENDINGS, ending, needs_converting
from monai_hrnet.io.image import Image
from monai_hrnet.io.nifti import from_nibabel
from monai_hrnet.io.pictures import read_picture
from monai_hrnet.io.sidecar import read_sidecar
from monai_hrnet.io.space import orientation_axes
from monai_hrnet.io.tensors import from_metatensor


def paths_among(*sources: Any) -> tuple[Path, ...]:
    """The files that these sources are, or were loaded from."""
    names: list[Any] = []
    for source in sources:
        if isinstance(source, Image):
            names += source.files
        elif hasattr(source, "get_filename"):
            names.append(source.get_filename())
        else:
            names.append(getattr(source, "meta", {}).get("filename_or_obj", source))
    return tuple(Path(name) for name in names if isinstance(name, str | os.PathLike))


_MAGIC = {b"MATRIX7": "ECAT", b"!INTERFILE": "Interfile", b"# === DATA DESCRIPTION FILE": "PAR/REC"}


def _refuse_unconverted(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(64).lstrip().upper()
    kinds = [kind for magic, kind in _MAGIC.items() if start.startswith(magic)]
    if kinds or path.suffix.lower() in (".par", ".rec"):
        raise needs_converting(path, kinds[0] if kinds else "PAR/REC")


def _load_nibabel(path: Path) -> Any:
    def silent(_record: logging.LogRecord) -> bool:
        return False

    # It logs each fault of a header that it mends. Its own way to stop that leaves its logger without handlers.
    nib.imageglobals.logger.addFilter(silent)
    try:
        if ending(path) == ".mgh.gz":
            return nib.MGHImage.from_file_map({"image": nib.FileHolder(str(path))})
        return nib.load(path)
    finally:
        nib.imageglobals.logger.removeFilter(silent)


def _guard_against_change(image: Image) -> None:
    """Frames are read again when they are needed, and by then the file must still be the one that was aligned."""
    read_frames = image.read_frames

    def stamps() -> list[tuple[int, int]]:
        files = [file for path in image.files for file in with_companions(path) if file.suffix.lower() != ".json"]
        return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def unchanged_frames() -> Iterator[np.ndarray]:
        if stamps() != first:
            raise InputError(f"{image.name} has changed since it was read; register it again.")
        return read_frames()

    first, image.read_frames = stamps(), unchanged_frames


def _read_file(path: Path, orientation: str | None) -> Image:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    if path.is_file():
        _refuse_unconverted(path)
    kind = "" if path.is_dir() else ending(path)
    if kind in PICTURE_ENDINGS:
        return read_picture(path)
    # SimpleITK and pydicom are slow to import, and most runs need neither.
    if kind in NIBABEL_ENDINGS:
        image = from_nibabel(_load_nibabel(path), str(path), orientation)
    elif kind in ITK_ENDINGS:
        from monai_hrnet.io.itk import read_itk

        image = read_itk(path, orientation)
    else:
        from monai_hrnet.io.dicom import read_dicom
        from monai_hrnet.io.dicom_files import looks_like_dicom

        if path.is_file() and not looks_like_dicom(path):
            raise InputError(f"{path}: not NIfTI, Analyze, MGZ, MINC, NRRD, MHA, DICOM, PNG, TIFF or JPEG.")
        return read_dicom(path)
    image.sidecar = read_sidecar(path, image.frame_count)
    return image


def _read_source(source: Any, orientation: str | None, role: str) -> Image:
    if isinstance(source, str | os.PathLike):
        with reading(source):
            return _read_file(Path(source), orientation)
    name = f"the {role}"
    if isinstance(source, nib.spatialimages.SpatialImage):
        image = from_nibabel(source, name, orientation)
        if filename := source.get_filename():
            image.sidecar = read_sidecar(Path(filename), image.frame_count)
        return image
    if hasattr(source, "affine") and hasattr(source, "as_tensor"):
        return from_metatensor(source, name, orientation)
    if hasattr(source, "GetDirection") and hasattr(source, "GetPixelID"):
        from monai_hrnet.io.itk import from_simpleitk

        return from_simpleitk(source, name, orientation)
    raise UsageError(
        f"{name} is a {type(source).__name__}; give a path, a MetaTensor, or a nibabel or SimpleITK image."
    )


def read_image(source: Any, orientation: str | None = None, role: str = "image") -> Image:
    """From a path, a MetaTensor, or a nibabel or SimpleITK image.

    `orientation` counts only where a volume's header has none. `role` names an image that has no path.
    """
    if orientation is not None:
        orientation_axes(orientation)
    if isinstance(source, Image):
        return source
    with own_settings():
        image = _read_source(source, orientation, role)
    image.files = paths_among(source)
    if image.frame_count > 1 and not image.is_picture and not hasattr(source, "as_tensor"):
        _guard_against_change(image)
    return image
