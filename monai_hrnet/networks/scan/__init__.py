"""The selective scan of a state-space model, with a back end for each kind of device."""

import warnings

import torch
from torch import Tensor

from monai_hrnet.networks.scan.cpu import scan_cpu
from monai_hrnet.networks.scan.cuda import mamba_works, scan_mamba
from monai_hrnet.networks.scan.portable import scan_portable

_WITHOUT_MAMBA = (
    "mamba-ssm is missing or doesn't run on this GPU, so the scans use plain PyTorch, which trains far more slowly. "
    "Install it with: pip install --no-build-isolation mamba-ssm"
)


def selective_scan(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    """hₜ = exp(Δₜa)⊙hₜ₋₁ + Δₜbₜuₜ and yₜ = cₜ·hₜ + d⊙uₜ, in float32 from h = 0.

    Args:
        u: (batch, ways, length, channels).
        delta: positive step sizes, shaped as `u`.
        a: (ways, states, channels), negative.
        b: (batch, ways, length, states).
        c: shaped as `b`.
        d: (ways, channels).
    """
    u, delta, a, b, c, d = (tensor.float().contiguous() for tensor in (u, delta, a, b, c, d))
    scan = scan_portable
    if not (torch.compiler.is_exporting() or torch.jit.is_tracing()):
        if u.is_cpu:
            scan = scan_cpu
        elif u.is_cuda and mamba_works():
            scan = scan_mamba
        elif u.is_cuda and torch.is_grad_enabled():
            warnings.warn(_WITHOUT_MAMBA, stacklevel=1)
    return torch.addcmul(scan(u, delta, a, b, c), d[:, None], u)
