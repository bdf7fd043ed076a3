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


def from_simpleitk(source: sitk.Image, name: str) -> Image:
    grid, count = _describe(source, name, source.GetNumberOfComponentsPerPixel())
    return Image(name, grid, count, lambda: _frames(source, grid), is_picture=grid.dimensions == 2)


@contextmanager
def _in_lower_case(path: Path) -> Iterator[str]:
    """ITK knows a format by its ending, and only in lower case."""
    if path.suffix.islower():
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder) / path.name.lower()).symlink_to(path.resolve())
        yield str(link)


def read_itk(path: Path, orientation: str | None) -> Image:
    name, reader = str(path), sitk.ImageFileReader()
    with _in_lower_case(path) as itk_name:
        reader.SetFileName(itk_name)
        reader.ReadImageInformation()
    grid, count = _describe(reader, name, reader.GetNumberOfComponents())
    with path.open("rb") as file:
        if min(grid.shape) > 1 and not _ORIENTED.search(file.read(2**16)):
            grid = replace(grid, voxel_to_world=stated_orientation(name, orientation, grid.shape, reader.GetSpacing()))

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
    """A linear 3D transform as a matrix between our world points."""
    origin, *ends = (
        np.array(transform.TransformPoint(point.tolist())) for point in np.vstack([np.zeros(3), np.eye(3)])
    )
    return FLIP @ np.vstack([np.column_stack([*(ends - origin), origin]), [0, 0, 0, 1]]) @ FLIP
