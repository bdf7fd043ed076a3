"""NIfTI, Analyze, MGZ and MINC through nibabel, one frame at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import nibabel.ecat
import numpy as np
from isal import igzip, igzip_threaded
from nibabel.arrayproxy import ArrayProxy

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.formats import check_size, needs_converting
from monai_hrnet.io.image import Image
from monai_hrnet.io.space import checked_grid, stated_orientation

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_S_PER_UNIT = {16: 1e-3, 24: 1e-6}  # its codes for milliseconds and microseconds
_MGH_RAS_FLAG = slice(28, 30)
_READ_BYTES = 2**22


def _has_orientation(source: Any) -> bool:
    if isinstance(source.header, nib.Nifti1Header):
        return bool(source.header["sform_code"] or source.header["qform_code"])
    if isinstance(source, nib.AnalyzeImage) and source.get_filename():
        return "mat" in source.file_map and Path(str(source.file_map["mat"].filename)).exists()
    if isinstance(source, nib.MGHImage) and (filename := source.get_filename()) and Path(filename).is_file():
        # nibabel puts a default orientation in place of a missing one, and then sets the flag.
        with nib.openers.ImageOpener(filename) as file:
            return any(file.read(_MGH_RAS_FLAG.stop)[_MGH_RAS_FLAG])
    return source.affine is not None


def _geometry(source: Any, shape: tuple[int, ...], name: str, orientation: str | None) -> tuple[Grid, list[str]]:
    notes = []
    is_volume = len(shape) == 3 and min(shape) > 1
    if _has_orientation(source):
        matrix = source.affine
    elif is_volume:
        matrix = stated_orientation(name, orientation, shape, source.header.get_zooms())
    else:
        matrix = source.header.get_base_affine()
    header = source.header
    if isinstance(header, nib.Nifti1Header):
        if header["sform_code"] and header["qform_code"] and not np.allclose(header.get_qform(), matrix, atol=0.01):
            notes.append("The sform and the qform differ. The sform was used; ITK and ANTs may read the qform.")
        matrix = np.diag([_MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)] * 3 + [1.0]) @ matrix
    return checked_grid(name, shape, matrix), notes


def _stream(proxy: ArrayProxy, name: str, shape: tuple[int, ...], count: int) -> Iterator[np.ndarray]:
    """nibabel would inflate a gzipped file from its start for each frame."""
    path = str(proxy.file_like)
    opener: Any = igzip.open if path.lower().endswith((".gz", ".mgz")) else open
    with reading(name), opener(path, "rb") as file:
        file.seek(proxy.offset)
        for _ in range(count):
            frame = np.empty(shape[::-1], proxy.dtype)
            raw = frame.reshape(-1).view(np.uint8)
            for start in range(0, len(raw), _READ_BYTES):
                part = raw[start : start + _READ_BYTES]
                if file.readinto(part) != len(part):
                    raise InputError(
                        f"{name}: the file is truncated: it ends before the image that its header describes."
                    )
            yield _scaled(frame.T, float(proxy.slope), float(proxy.inter), name)
        file.read(_READ_BYTES)  # gzip checks its sum at the end


def _scaled(stored: np.ndarray, slope: float, intercept: float, name: str) -> np.ndarray:
    if (slope, intercept) == (1, 0):
        return stored
    values = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    if slope < 0 and -np.nanmin(values) > np.nanmax(values):
        raise InputError(
            f"{name}: the header's scale factor of {slope:.4g} makes the head negative; correct the header."
        )
    return values


def _from_minc(source: Any, name: str) -> nib.Nifti1Image:
    """MINC puts time first, and scales each slice itself."""
    check_size(name, source.shape[-3:], int(np.prod(source.shape[:-3])))
    values = source.get_fdata(dtype=np.float32)
    return nib.Nifti1Image(np.moveaxis(values, 0, -1) if values.ndim == 4 else values, source.affine)


def _nifti_details(header: Any) -> dict[str, Any]:
    if not isinstance(header, nib.Nifti1Header):
        return {}
    step_s = float(header["pixdim"][4]) * _S_PER_UNIT.get(int(header["xyzt_units"]) & 56, 1)
    return {
        "form_code": int(header["sform_code"] or header["qform_code"] or 1),
        "time_step_s": step_s if step_s > 0 else 1.0,
    }


def from_nibabel(source: Any, name: str, orientation: str | None = None) -> Image:
    if isinstance(source, nib.ecat.EcatImage | nib.parrec.PARRECImage):
        raise needs_converting(name, "ECAT" if isinstance(source, nib.ecat.EcatImage) else "PAR/REC")
    if isinstance(source, nib.Minc1Image):
        source = _from_minc(source, name)
    if any(size > 1 for size in source.shape[4:]) or len(source.shape) < 2:
        raise InputError(f"{name}: a shape of {source.shape} is not a picture, a volume or a series of volumes.")
    if source.get_data_dtype().kind not in "uif":
        raise InputError(f"{name}: its voxels are {source.get_data_dtype()}, not real numbers.")
    count = int(np.prod(source.shape[3:]))
    check_size(name, source.shape[:3], count)
    grid, notes = _geometry(source, source.shape[:3], name, orientation)
    data = source.dataobj

    def frames() -> Iterator[np.ndarray]:
        if isinstance(data, ArrayProxy) and isinstance(data.file_like, str) and not source.in_memory:
            return _stream(data, name, grid.shape, count)
        values = source.get_fdata() if isinstance(data, ArrayProxy) else np.asanyarray(data)
        return iter(np.moveaxis(values.reshape(*grid.shape, count), 3, 0))

    return Image(name, grid, count, frames, notes=notes, **_nifti_details(source.header))


def _header(grid: Grid, shape: tuple[int, ...], dtype: np.dtype, form_code: int) -> nib.Nifti1Header:
    """Made from nothing, so that no text of the input's header is passed on."""
    header = nib.Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(shape)
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(1, 0)
    axes = grid.voxel_to_world[:3, :3] / grid.spacing_mm
    sheared = not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
    header.set_qform(grid.voxel_to_world, code=0 if sheared else form_code)
    header.set_sform(grid.voxel_to_world, code=form_code)
    return header


def write_nifti(
    path: Path,
    grid: Grid,
    frames: Iterable[np.ndarray],
    count: int = 1,
    vectors: bool = False,
    form_code: int = 1,
    time_step_s: float = 1.0,
) -> None:
    """Streams `count` frames, whole or in slabs of slices. With `vectors` they are a field's components."""
    shape = (*grid.shape, 1, count) if vectors else (*grid.shape, count) if count > 1 else grid.shape[: grid.dimensions]
    compressed = path.name.lower().endswith(".gz")
    file: IO[bytes]
    with igzip_threaded.open(path, "wb", 1, threads=2) if compressed else path.open("wb") as file:
        for number, frame in enumerate(frames):
            frame = frame.view(np.uint8) if frame.dtype == bool else frame
            if number == 0:
                header = _header(grid, shape, frame.dtype, form_code)
                header["pixdim"][4] = time_step_s
                header.set_intent("vector" if vectors else "none")
                header["vox_offset"] = 352
                file.write(header.binaryblock + bytes(4))
            raw = np.ascontiguousarray(frame.T).reshape(-1).view(np.uint8)
            for start in range(0, len(raw), _READ_BYTES):
                file.write(raw[start : start + _READ_BYTES].data)
