"""The scan in plain PyTorch, for any device and for export."""

from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_CHUNK, _TRAINING_CHUNK = 256, 64  # bound the memory of the states, which training keeps for each of a chunk's steps


def _scan_chunk(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, carried: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The outputs and the last state, in log₂(length) steps with no division and so no overflow."""
    decay = torch.exp(delta[..., None, :] * a[:, None])
    state = (delta * u)[..., None, :] * b[..., None]
    reach = 1
    while reach < state.shape[2]:
        later = decay[:, :, reach:]
        state = torch.cat([state[:, :, :reach], state[:, :, reach:] + later * state[:, :, :-reach]], 2)
        decay = torch.cat([decay[:, :, :reach], later * decay[:, :, :-reach]], 2)
        reach *= 2
    if carried is not None:
        state = state + decay * carried
    return (state * c[..., None]).sum(3), state[:, :, -1:].clone()  # a view would keep every state alive


def scan_portable(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """A parallel prefix scan. The backward pass computes each chunk again, and so holds only one's states."""
    is_training = torch.is_grad_enabled() and not (torch.compiler.is_exporting() or torch.jit.is_tracing())
    scan = partial(checkpoint, _scan_chunk, use_reentrant=False) if is_training else _scan_chunk
    length = _TRAINING_CHUNK if is_training else _CHUNK
    outputs, carried = [], None
    for u_part, delta_part, b_part, c_part in zip(*(x.split(length, 2) for x in (u, delta, b, c)), strict=True):
        output, carried = scan(u_part, delta_part, a, b_part, c_part, carried)
        outputs.append(output)
    return torch.cat(outputs, 2)
