"""MONAI's MetaTensors: channels or frames first, then x, y and z. As in `LoadImage`, a picture's x is its column."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import picture_grid
from monai_hrnet.host import own_settings
from monai_hrnet.io.formats import check_size
from monai_hrnet.io.image import Image
from monai_hrnet.io.space import FLIP, checked_grid, stated_orientation

if TYPE_CHECKING:
    from monai.data import MetaTensor


def _channels_first(values: np.ndarray, meta: dict[str, Any]) -> np.ndarray:
    """`LoadImage` leaves channels last, or absent, unless it is asked not to."""
    loaded_shape = tuple(int(size) for size in np.ravel(meta.get("spatial_shape", ())))
    if values.ndim == 2 or (values.ndim == 3 and values.shape == loaded_shape):
        return values[None]
    if values.shape[:-1] == loaded_shape != values.shape[1:]:
        return np.moveaxis(values, -1, 0)
    return values[None] if values.ndim == 3 and len(values) > 4 else values


def from_metatensor(tensor: Any, name: str, orientation: str | None) -> Image:
    meta = tensor.meta
    values = _channels_first(tensor.detach().cpu().as_tensor().numpy(), meta)
    if values.ndim not in (3, 4):
        raise InputError(f"{name}: a shape of {tuple(tensor.shape)} is not one picture or volume.")
    check_size(name, values.shape[1:], len(values))
    affine = tensor.affine.cpu().numpy()
    matrix = np.eye(4)
    matrix[: len(affine) - 1, : len(affine) - 1], matrix[: len(affine) - 1, 3] = affine[:-1, :-1], affine[:-1, -1]
    if values.ndim == 3 and np.array_equal(np.abs(matrix), np.eye(4)):
        return Image.from_frames(name, picture_grid(*values.shape[1:]), values[..., None], is_picture=True)
    if meta.get("space") == "LPS":
        matrix = FLIP @ matrix
    loaded = np.array_equal(np.asarray(meta.get("original_affine", ())), affine)
    unoriented = "sizeof_hdr" in meta and not (meta.get("sform_code", 0) or meta.get("qform_code", 0))
    if loaded and unoriented and min(values.shape[1:]) > 1 and values.ndim == 4:
        matrix = stated_orientation(
            name, orientation, values.shape[1:], np.linalg.norm(matrix[:3, :3], axis=0).tolist()
        )
    grid = checked_grid(name, values.shape[1:], matrix)
    return Image.from_frames(name, grid, values.reshape(-1, *grid.shape))


def to_metatensor(image: Image) -> "MetaTensor":
    with own_settings():
        from monai.data import MetaTensor

    frames = image.frames()
    values = next(frames).T[None]
    if image.frame_count > 1:
        values = np.resize(values, (image.frame_count, *values.shape[1:]))
        for place, frame in zip(values[1:], frames, strict=True):
            place[...] = frame.T
    tensor = torch.from_numpy(values.astype(np.int32) if values.dtype == np.uint16 else values).permute(0, 3, 2, 1)
    affine = (
        np.eye(4)
        if image.is_picture and image.grid.matches(picture_grid(*image.grid.shape[:2]))
        else image.grid.voxel_to_world
    )
    tensor = tensor[..., 0] if image.grid.dimensions == 2 else tensor
    return MetaTensor(tensor, affine=torch.tensor(affine), meta={"original_channel_dim": 0})
