"""Sobel edges and Qabf, in torch so that they serve as scores and as losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def sobel(image: Tensor) -> tuple[Tensor, Tensor]:
    """Right minus left, and top minus bottom, zero-padded, over the last two axes."""
    x = functional.pad(image, (1, 1, 1, 1))
    across, down = x[..., 2:] - x[..., :-2], x[..., :-2, :] - x[..., 2:, :]
    return across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :], down[..., :-2] + 2 * down[
        ..., 1:-1
    ] + down[..., 2:]


def _strength_and_angle(image: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    across, down = sobel(image)
    flat = across.abs() <= floor
    return (across * across + down * down + floor**2).sqrt(), (down / across.masked_fill(flat, 1)).atan().masked_fill(
        flat, math.pi / 2
    )


def qabf(fused: Tensor, first: Tensor, second: Tensor, *, floor: float = 0.0) -> Tensor:
    """The share of edge information kept, for grey levels 0..255. A `floor` makes it differentiable."""
    own_strength, own_angle = _strength_and_angle(fused, floor)
    kept, total = fused.new_zeros(()), fused.new_zeros(())
    for source in (first, second):
        strength, angle = _strength_and_angle(source, floor)
        ratio = torch.minimum(strength, own_strength) / torch.maximum(strength, own_strength).clamp_min(1e-12)
        # On a tie the published evaluator takes the strength itself.
        ratio = torch.where(strength == own_strength, strength, ratio)
        turn = 1 - (angle - own_angle).abs() / (math.pi / 2)
        quality = 0.9994 * (15 * (ratio - 0.5)).sigmoid() * 0.9879 * (22 * (turn - 0.8)).sigmoid()
        kept, total = kept + (quality * strength).sum(), total + strength.sum()
    return kept / total
