"""Lays two pictures or slices flat in one plane, z = 0, and lifts a mapping found there back to the world."""

from dataclasses import dataclass

import numpy as np
import torch

from monai_hrnet.alignment.windows import Canvas
from monai_hrnet.errors import InputError
from monai_hrnet.geometry.flows import resize_image
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import Field, PointMapping
from monai_hrnet.intensity.pictures import network_channels
from monai_hrnet.io.image import Image


def _in_plane_axes(grid: Grid) -> np.ndarray:
    return grid.voxel_to_world[:3, [axis for axis, size in enumerate(grid.shape) if size > 1]]


@dataclass(frozen=True)
class FlatImage:
    """`pixels` is (1, channels, rows, columns). `to_world` is a rigid matrix from the flat plane."""

    pixels: torch.Tensor
    grid: Grid
    to_world: np.ndarray
    has_data: np.ndarray | None

    def canvas(self, pixel_size: np.ndarray | float, extend: bool) -> Canvas:
        """Shrunk to pixels of about `pixel_size`."""
        shrunk = np.minimum(self.grid.spacing_mm[:2] / pixel_size, 1) * self.grid.shape[:2]
        width, height = (max(2, round(side)) for side in shrunk)
        planes = resize_image(self.pixels, (height, width))[0].numpy()
        has_data = None if self.has_data is None else (self.has_data, self.grid)
        return Canvas(
            [plane.T[..., None] for plane in planes], self.grid.resized((width, height, 1)), extend, 1, has_data
        )


def lay_flat(image: Image, like: Grid, channels: int, is_pet: bool) -> FlatImage:
    """The plane's x and y point as nearly as they can along `like`'s axes."""
    axes, wanted = _in_plane_axes(image.grid), np.linalg.qr(_in_plane_axes(like))[0]
    own = np.linalg.qr(axes)[0]
    left, cosines, right = np.linalg.svd(own.T @ wanted)
    if cosines.min() < 0.7:
        raise InputError(f"{image.name}: this slice and the fixed one lie in different planes.")
    frame = own @ left @ right
    to_world, voxel_to_plane = np.eye(4), np.eye(4)
    to_world[:3] = np.column_stack([frame, np.cross(*frame.T), image.grid.voxel_to_world[:3, 3]])
    voxel_to_plane[:2, :2] = frame.T @ axes
    pixels = network_channels(image.planes(), channels, is_pet)
    has_data = None if image.has_data is None else image.has_data.squeeze()[..., None].astype(np.float32)
    return FlatImage(pixels, Grid((pixels.shape[3], pixels.shape[2], 1), voxel_to_plane, 2), to_world, has_data)


def change_frames(mapping: PointMapping, fixed_frame: np.ndarray, moving_frame: np.ndarray) -> PointMapping:
    """The same mapping, once each image's points have been carried by its frame."""
    matrix = moving_frame @ mapping.matrix @ np.linalg.inv(fixed_frame)
    if mapping.residual is None:
        return PointMapping(matrix)
    grid = mapping.residual.grid
    vectors = np.tensordot(moving_frame[:3, :3].astype(np.float32), mapping.residual.vectors, 1)
    return PointMapping(matrix, Field(vectors, Grid(grid.shape, fixed_frame @ grid.voxel_to_world, grid.dimensions)))
