"""Fuses stacks of grey slices."""

import copy

import numpy as np
import torch
from tqdm import tqdm

from monai_hrnet.compiled import cpu_has_bfloat16
from monai_hrnet.networks.cddfuse import AttentionTape, CDDFuse
from monai_hrnet.threads import side_by_side

_MARGIN = 16  # more than the narrow network sees around a pixel
_ATTENTION_SLICES = 8


def _with_network(network: CDDFuse, first: np.ndarray, second: np.ndarray, may_round: bool) -> np.ndarray:
    device = next(network.parameters()).device

    @torch.inference_mode()
    def run(network: CDDFuse, index: np.ndarray | slice, tape: AttentionTape | None, *box: slice) -> np.ndarray:
        pair = torch.from_numpy(np.stack([first[index][:, *box], second[index][:, *box]], 1)).to(device) / 255
        return network(pair.to(network.embed.weight.dtype), tape)[:, 0].cpu().numpy() * 255

    if len(first) == 1:
        return run(network, slice(1), None)
    filled = np.flatnonzero(first.any((1, 2)) | second.any((1, 2)))
    if may_round and device.type == "cpu" and cpu_has_bfloat16():
        network = copy.deepcopy(network).bfloat16()  # the network waits on memory, so half the bytes take half the time
    tape, fused = AttentionTape(), np.zeros(first.shape, np.float32)
    run(network, filled[np.linspace(0, len(filled) - 1, _ATTENTION_SLICES + 2).astype(int)[1:-1]], tape)
    progress = tqdm(desc="Fusing", total=len(filled), unit="slice", leave=False, disable=None, delay=1)

    def fuse_slice(n: int) -> None:
        # With attention fixed the network is local, so the empty margins needn't be run.
        used = (first[n] | second[n]) > 0
        spans = (np.flatnonzero(used.any(1)), np.flatnonzero(used.any(0)))
        box = tuple(
            slice(max(span[0] // _MARGIN - 1, 0) * _MARGIN, (span[-1] // _MARGIN + 2) * _MARGIN) for span in spans
        )
        fused[n][box] = run(network, slice(n, n + 1), AttentionTape(tape.kernels), *box)[0]
        progress.update()

    with progress:
        side_by_side(fuse_slice, filled.tolist())
    return fused


def fuse_slices(first: np.ndarray, second: np.ndarray, method: str | CDDFuse, stretch: bool = False) -> np.ndarray:
    """uint8 (slices, h, w), by `max`, `mean` or a network. `stretch` spreads the whole stack over 0..255."""
    if method == "max":
        return np.maximum(first, second)
    if isinstance(method, str):
        return np.rint((first.astype(np.float32) + second) / 2).astype(np.uint8)
    fused = _with_network(method, first, second, may_round=not stretch)  # stretching would magnify the rounding
    if stretch:
        low = fused[fused > 0].min(initial=255)
        fused = (fused - low).clip(0) * (255 / max(fused.max() - low, 1e-6))
    return np.rint(fused).astype(np.uint8)
