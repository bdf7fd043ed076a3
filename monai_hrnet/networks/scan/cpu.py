"""The Numba scan as a PyTorch operator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from monai_hrnet.networks.scan import kernels
from monai_hrnet.threads import run_split

_FORWARD_EASE = 32  # the forward kernel is so quick that only long scans repay the threads


def _rows(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().flatten(0, 1).numpy() for tensor in tensors]


def _forward(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    y = torch.from_numpy(np.zeros(u.shape, np.float32))  # torch's fill would wake its own threads
    arrays = (*_rows(u, delta), a.detach().numpy(), *_rows(b, c, y))
    run_split(kernels.forward, len(arrays[0]), u.numel() * a.shape[1] // _FORWARD_EASE, *arrays)
    return y


def _backward(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, dy: Tensor) -> list[Tensor]:
    du, ddelta, db, dc = (torch.empty_like(tensor) for tensor in (u, delta, b, c))
    da = a.new_zeros(len(u), *a.shape)
    arrays = (*_rows(u, delta), a.detach().numpy(), *_rows(b, c, dy, du, ddelta, da, db, dc))
    run_split(kernels.backward, len(arrays[0]), u.numel() * a.shape[1], *arrays)
    return [du, ddelta, da.sum(0), db, dc]


def _keep_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


_scan = torch.library.custom_op("monai_hrnet::selective_scan", _forward, mutates_args=())
_gradients = torch.library.custom_op("monai_hrnet::selective_scan_backward", _backward, mutates_args=())
_scan.register_fake(lambda u, *_: torch.empty_like(u))
_gradients.register_fake(lambda *inputs: [torch.empty_like(tensor) for tensor in inputs[:5]])
_scan.register_autograd(lambda ctx, dy: tuple(_gradients(*ctx.saved_tensors, dy)), setup_context=_keep_inputs)


def scan_cpu(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    # The operator's first call imports torch's compiler, a second that inference need not pay.
    needs_operator = torch.is_grad_enabled() or torch.compiler.is_compiling()
    return (_scan if needs_operator else _forward)(u, delta, a, b, c)
