"""Dense flows in 2D and 3D.

warped(x) = moving(x + flow(x)). A flow is (batch, axes, *grid), on the fixed grid, in pixels and in array-axis order.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monai_hrnet.errors import check_choice

MODES = ("bilinear", "nearest", "bicubic")


def pixel_grid(shape: Sequence[int], like: Tensor | None = None) -> Tensor:
    """Each pixel's own index, as (1, axes, *shape)."""
    device = None if like is None else like.device
    axes = [torch.arange(size, dtype=torch.float32, device=device) for size in shape]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))[None]


def sample(image: Tensor, points: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    """Reads `image` (batch, channels, *grid) at `points` (batch, axes, *any grid), which are in its pixels."""
    check_choice("interpolation", mode, MODES)
    sizes = image.shape[2:]
    unit = [points[:, axis] * (2 / size) + (1 / size - 1) for axis, size in enumerate(sizes)]
    return functional.grid_sample(image, torch.stack(unit[::-1], dim=-1), mode, padding, align_corners=False)


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    return sample(image, flow + pixel_grid(flow.shape[2:], flow), mode, padding)


def compose(first: Tensor, second: Tensor) -> Tensor:
    """The one flow that does what warping by `first`, and then the result by `second`, does."""
    return second + warp(first, second, padding="border")


def affine_flow(matrix: Tensor, shape: Sequence[int]) -> Tensor:
    """The flow of (batch, axes or axes + 1, axes + 1) matrices that take fixed pixels to moving pixels."""
    grid = pixel_grid(shape, matrix)
    axes = len(shape)
    points = matrix[:, :axes, :axes] @ grid.flatten(2) + matrix[:, :axes, axes:]
    return points.unflatten(2, tuple(shape)) - grid


@lru_cache(maxsize=128)
def _interpolation_matrix(source: int, target: int) -> np.ndarray:
    matrix = np.zeros((target, source), np.float32)
    if source == 1:
        return matrix + 1
    position = (np.arange(target) + 0.5) * source / target - 0.5
    left = np.clip(np.floor(position).astype(int), 0, source - 2)
    matrix[np.arange(target), left] = left + 1 - position
    matrix[np.arange(target), left + 1] = position - left
    return matrix


def resize_field(field: Tensor, shape: Sequence[int]) -> Tensor:
    """Resizes a 2D field linearly, and extrapolates at the edges so that an affine field stays affine."""
    if tuple(field.shape[2:]) == tuple(shape):
        return field
    rows, columns = (
        torch.from_numpy(_interpolation_matrix(int(source), int(target))).to(field)
        for source, target in zip(field.shape[2:], shape, strict=True)
    )
    return rows @ (field @ columns.T)


def resize_flow(flow: Tensor, shape: Sequence[int]) -> Tensor:
    """A 2D flow on another grid over the same area, with its vectors scaled to the new pixels."""
    if tuple(flow.shape[2:]) == tuple(shape):
        return flow
    scale = flow.new_tensor([shape[0] / flow.shape[2], shape[1] / flow.shape[3]])
    return resize_field(flow * scale[:, None, None], shape)


@lru_cache(maxsize=32)
def _difference_matrix(size: int) -> np.ndarray:
    if size == 1:
        return np.zeros((1, 1), np.float32)
    return np.asarray(np.gradient(np.eye(size, dtype=np.float32), axis=0))


def small_gradients(field: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences down and across a small 2D field. As matrix products they are quick to differentiate."""
    rows, columns = (torch.from_numpy(_difference_matrix(int(size))).to(field) for size in field.shape[2:])
    return rows @ field, field @ columns.T


def jacobian_determinant(flow: Tensor) -> Tensor:
    """How much x + flow(x) scales area or volume, as (batch, *grid). It folds where this is not positive."""
    axes = flow.shape[1]
    j = [
        [
            part + (row == column)
            for column, part in enumerate(torch.gradient(flow[:, row], dim=list(range(1, axes + 1))))
        ]
        for row in range(axes)
    ]
    if axes == 2:
        return j[0][0] * j[1][1] - j[0][1] * j[1][0]
    terms = [j[0][i] * (j[1][i - 2] * j[2][i - 1] - j[1][i - 1] * j[2][i - 2]) for i in range(3)]
    return terms[0] + terms[1] + terms[2]


def length(vectors: Tensor) -> Tensor:
    """The length of each vector of a flow, as (batch, 1, *grid)."""
    return vectors.square().sum(1, keepdim=True).sqrt()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """One mean for each item of the batch."""
    return (values * weights).flatten(1).sum(1) / weights.flatten(1).sum(1).clamp_min(1e-12)


def unit_length(vectors: Tensor) -> Tensor:
    """Scales along the channels. Spelt out, this is far quicker than `normalize` on that axis."""
    return vectors * (vectors.square().sum(1, keepdim=True) + 1e-8).rsqrt()


def cosine(first: Tensor, second: Tensor) -> Tensor:
    return (unit_length(first) * unit_length(second)).sum(1, keepdim=True)


def resize_image(image: Tensor, shape: Sequence[int]) -> Tensor:
    """Resizes 2D images over the same area, averaging where they shrink."""
    if tuple(image.shape[2:]) == tuple(shape):
        return image
    if all(side % target == 0 for side, target in zip(image.shape[2:], shape, strict=True)):
        return functional.avg_pool2d(image, (image.shape[2] // shape[0], image.shape[3] // shape[1]))
    return functional.interpolate(image, tuple(shape), mode="bilinear", antialias=shape[0] < image.shape[2])
