"""The scan in plain PyTorch, for any device and for export."""

import torch
from torch import Tensor

_CHUNK = 256  # bounds the memory of the states


def scan_portable(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """A parallel prefix scan: log₂(length) steps for each chunk, with no division and so no overflow."""
    outputs = []
    carried = None
    for start in range(0, u.shape[2], _CHUNK):
        u_part, delta_part, b_part, c_part = (tensor[:, :, start : start + _CHUNK] for tensor in (u, delta, b, c))
        decay = torch.exp(delta_part[..., None, :] * a[:, None])
        state = (delta_part * u_part)[..., None, :] * b_part[..., None]
        reach = 1
        while reach < state.shape[2]:
            later = decay[:, :, reach:]
            state = torch.cat([state[:, :, :reach], state[:, :, reach:] + later * state[:, :, :-reach]], 2)
            decay = torch.cat([decay[:, :, :reach], later * decay[:, :, :-reach]], 2)
            reach *= 2
        if carried is not None:
            state = state + decay * carried
        carried = state[:, :, -1:]
        outputs.append((state * c_part[..., None]).sum(3))
    return torch.cat(outputs, 2)
