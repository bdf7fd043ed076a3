"""NRRD, MetaImage and images in memory, through SimpleITK."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.formats import check_size
from monai_hrnet.io.image import Image
from monai_hrnet.io.space import FLIP, checked_grid, from_itk, stated_orientation

_SPACE = re.compile(rb"^space ?: *(\S+)", re.MULTILINE)
_UNITS = re.compile(rb"^space units ?: *\"(\w+)", re.MULTILINE)
# ITK turns NRRD's spaces into LPS, but not their forms with time.
_UNTURNED = {
    "right-anterior-superior-time": FLIP,
    "rast": FLIP,
    "left-anterior-superior-time": np.diag([1.0, -1, 1, 1]),
}
_UNTURNED["last"] = _UNTURNED["left-anterior-superior-time"]
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "microns": 0.001}
_ORIENTED = re.compile(rb"^(space ?:|(TransformMatrix|Rotation|Orientation) *=)", re.MULTILINE)


def _describe(source: Any, name: str, components: int) -> tuple[Grid, int]:
    """The grid and frame count of an image, or of a reader that has read a header."""
    size = source.GetSize()
    count = components * int(np.prod(size[3:]))
    check_size(name, size[:3], count)
    return checked_grid(name, size[:3], from_itk(source.GetOrigin(), source.GetSpacing(), source.GetDirection())), count


def _frames(source: sitk.Image, grid: Grid) -> Iterator[np.ndarray]:
    values = sitk.GetArrayFromImage(source)
    if source.GetNumberOfComponentsPerPixel() > 1:
        values = np.moveaxis(values, -1, 0)
    return (frame.T for frame in values.reshape(-1, *grid.shape[::-1]))


def _in_nrrd_space(grid: Grid, name: str, space: str, unit: str) -> Grid:
    if unit not in _MM_PER_UNIT:
        raise InputError(f"{name}: its space units, {unit!r}, are none of {', '.join(_MM_PER_UNIT)}.")
    to_world = np.diag([*[_MM_PER_UNIT[unit]] * 3, 1]) @ _UNTURNED.get(space.lower(), np.eye(4))
    return replace(grid, voxel_to_world=to_world @ grid.voxel_to_world)


def from_simpleitk(source: sitk.Image, name: str, orientation: str | None = None) -> Image:
    grid, count = _describe(source, name, source.GetNumberOfComponentsPerPixel())
    header = {
        key: source.GetMetaData(key) for key in ("qform_code", "sform_code", "NRRD_space") if source.HasMetaDataKey(key)
    }
    if header.get("qform_code") == header.get("sform_code") == "0" and min(grid.shape) > 1:
        grid = replace(grid, voxel_to_world=stated_orientation(name, orientation, grid.shape, source.GetSpacing()))
    grid = _in_nrrd_space(grid, name, header.get("NRRD_space", ""), "mm")
    return Image(name, grid, count, lambda: _frames(source, grid), is_picture=grid.dimensions == 2)


@contextmanager
def _in_lower_case(path: Path) -> Iterator[str]:
    """ITK knows a format by its ending, and only in lower case."""
    if path.suffix.islower():
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        # A header names its data file, which is looked for beside it.
        for other in path.absolute().parent.iterdir():
            if other.stem.lower() == path.stem.lower() and other.name.lower() != path.name.lower():
                (Path(folder) / other.name).symlink_to(other)
        (link := Path(folder) / path.name.lower()).symlink_to(path.resolve())
        yield str(link)


def read_itk(path: Path, orientation: str | None) -> Image:
    name, reader = str(path), sitk.ImageFileReader()
    with _in_lower_case(path) as itk_name:
        reader.SetFileName(itk_name)
        reader.ReadImageInformation()
    grid, count = _describe(reader, name, reader.GetNumberOfComponents())
    with path.open("rb") as file:
        header = file.read(2**16)
    if min(grid.shape) > 1 and not _ORIENTED.search(header):
        grid = replace(grid, voxel_to_world=stated_orientation(name, orientation, grid.shape, reader.GetSpacing()))
    space, unit = (found[1].decode() if (found := pattern.search(header)) else "" for pattern in (_SPACE, _UNITS))
    grid = _in_nrrd_space(grid, name, space, unit or "mm")

    def frames() -> Iterator[np.ndarray]:
        with reading(name), _in_lower_case(path) as itk_name:
            return _frames(sitk.ReadImage(itk_name), grid)

    return Image(name, grid, count, frames, is_picture=grid.dimensions == 2)


def to_simpleitk(values: np.ndarray, grid: Grid) -> sitk.Image:
    axes = grid.dimensions
    matrix = FLIP @ grid.voxel_to_world
    image = sitk.GetImageFromArray(values.T[0] if axes == 2 else values.T, isVector=False)
    image.SetOrigin(matrix[:axes, 3].tolist())
    image.SetSpacing(grid.spacing_mm[:axes].tolist())
    image.SetDirection((matrix[:3, :3] / grid.spacing_mm)[:axes, :axes].ravel().tolist())
    return image


def write_itk(path: Path, image: Image) -> None:
    if image.frame_count > 1:
        raise InputError(f"{image.name} has {image.frame_count} frames, which only .nii and .nii.gz outputs hold.")
    sitk.WriteImage(to_simpleitk(next(image.frames()), image.grid), str(path), useCompression=True)


def matrix_of(transform: sitk.Transform) -> np.ndarray:
    """A linear transform as a matrix between our world points."""
    axes, matrix = transform.GetDimension(), np.eye(4)
    origin, *ends = (
        np.array(transform.TransformPoint(point.tolist())) for point in np.vstack([np.zeros(axes), np.eye(axes)])
    )
    matrix[:axes, :axes], matrix[:axes, 3] = (ends - origin).T, origin
    return FLIP @ matrix @ FLIP


def read_itk_matrix(path: Path) -> np.ndarray:
    if path.read_bytes().count(b"\nTransform: Affine") > 1 and b"Composite" not in path.read_bytes():
        raise InputError(f"{path}: holds a transform for each frame; give one for the whole scan.")
    with _in_lower_case(path) as itk_name:
        transform = sitk.ReadTransform(itk_name)
    if not transform.IsLinear():
        raise InputError(f"{path}: the transform is not linear.")
    return matrix_of(transform)
