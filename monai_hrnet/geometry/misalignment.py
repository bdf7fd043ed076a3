"""Random misalignments with exact truth: the evaluation protocols, and what training draws from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from monai_hrnet.geometry.flows import affine_flow, pixel_grid, resize_field, sample

PROTOCOL_SIZE = 256


@dataclass(frozen=True)
class Protocol:
    """Half-widths of uniform draws, and the deviation of 6×6 cubic knots. Pixels are those of a 256×256 picture."""

    rotation_deg: float
    shift_px: float
    scale: float
    elastic_px: float


PROTOCOLS = {
    "affine": Protocol(10, 12.75, 0.12, 0),
    "hybrid": Protocol(10, 12.75, 0.12, 3),
    "wide": Protocol(30, 32, 0.15, 3),
}
VOLUME_PROTOCOLS = {"usual": (10.0, 20.0), "wide": (25.0, 150.0)}  # degrees and mm, for each axis


@dataclass(frozen=True)
class Misalignment:
    """moving(x + flow(x)) = aligned(x), and so moving(y) = aligned(source(y)). Both are (1, 2, h, w)."""

    flow: Tensor
    source: Tensor


@lru_cache(maxsize=16)
def _cubic_weights(knots: int, size: int) -> Tensor:
    return functional.interpolate(
        torch.eye(knots, dtype=torch.float32)[None, None], (knots, size), mode="bicubic", align_corners=True
    )[0, 0]


def cubic_noise(random: np.random.RandomState, channels: int, knots: int, shape: Sequence[int]) -> Tensor:
    """A smooth 2D field through standard normal knots, as (1, channels, *shape)."""
    values = torch.from_numpy(random.standard_normal((1, channels, knots, knots)).astype(np.float32))
    return _cubic_weights(knots, shape[0]).T @ values @ _cubic_weights(knots, shape[1])


def draw_misalignment(random: np.random.RandomState, protocol: Protocol, shape: Sequence[int]) -> Misalignment:
    pixel = max(shape) / PROTOCOL_SIZE
    angle = np.radians(random.uniform(-1, 1) * protocol.rotation_deg)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear * (1 + random.uniform(-1, 1, 2) * protocol.scale)
    centre = (np.array(shape) - 1) / 2
    shift = centre - linear @ centre + random.uniform(-1, 1, 2) * protocol.shift_px * pixel
    matrix = torch.tensor(np.vstack([np.c_[linear, shift], [0, 0, 1]]), dtype=torch.float32)[None]
    elastic = cubic_noise(random, 2, 6, shape) * (protocol.elastic_px * pixel)

    # The inverse is smooth, so it is iterated on a coarser grid.
    inverse = matrix.inverse()
    start = pixel_grid(shape) + affine_flow(inverse, shape)
    coarse = resize_field(start, [max(2, size // 2) for size in shape])
    pulled_back = torch.einsum("ij,bjhw->bihw", inverse[0, :2, :2], elastic)
    correction = torch.zeros_like(coarse)
    for _ in range(5):
        correction = sample(pulled_back, coarse - correction, padding="border")
    return Misalignment(affine_flow(matrix, shape) + elastic, start - resize_field(correction, shape))


def enlarge(photograph: Tensor) -> Tensor:
    """To a shorter side of at least 384, which leaves room to warp a crop without showing a border."""
    factor = 1.5 * PROTOCOL_SIZE / min(photograph.shape[2:])
    if factor <= 1:
        return photograph
    shape = [round(side * factor) for side in photograph.shape[2:]]
    return functional.interpolate(photograph, shape, mode="bicubic").clamp(photograph.min(), photograph.max())


def rigid_matrix(angles_deg: np.ndarray, shift_mm: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
    """Turns about x, y and z through `centre_mm`, and then shifts."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix()
    matrix[:3, 3] = centre_mm + shift_mm - matrix[:3, :3] @ centre_mm
    return matrix


def draw_rigid_motion(random: np.random.RandomState, protocol: str, centre_mm: np.ndarray) -> np.ndarray:
    degrees, millimetres = VOLUME_PROTOCOLS[protocol]
    return rigid_matrix(random.uniform(-degrees, degrees, 3), random.uniform(-millimetres, millimetres, 3), centre_mm)
