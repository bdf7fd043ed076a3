"""The scan through mamba-ssm's CUDA kernel (the `cuda` extra)."""

from functools import cache

import torch
from torch import Tensor


def scan_mamba(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    ways, channels = u.shape[1], u.shape[3]
    u, delta = (tensor.mT.flatten(1, 2).contiguous() for tensor in (u, delta))
    y = selective_scan_fn(u, delta, a.mT.flatten(0, 1).contiguous(), b.mT.contiguous(), c.mT.contiguous())
    return y.unflatten(1, (ways, channels)).mT


@cache
def mamba_works() -> bool:
    """Some builds import and then fail, so only a real call tells."""
    ones = torch.ones(1, 1, 4, 4, device="cuda")
    try:
        scan_mamba(ones, ones, -ones[0], ones, ones)
    except Exception:
        return False
    return True
