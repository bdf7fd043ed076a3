"""CDDFuse's transformer block and invertible detail node."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class AttentionTape:
    """Records the attention of one batch, pooled over all of it, and replays it for later batches.

    Attention is a statistic of the whole picture. Slices of a volume must share it, or bands show between them.
    """

    def __init__(self, kernels: Sequence[Tensor] = ()) -> None:
        self.kernels = list(kernels)
        self.position = 0


class _ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _pointwise(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 1, bias=False)


def _merged_kernel(expand: nn.Conv2d, local: nn.Conv2d) -> Tensor:
    """The one 3×3 kernel that does what the pointwise `expand` and then the grouped `local` do."""
    mixes = expand.weight[..., 0, 0].unflatten(0, (local.groups, -1))
    return torch.einsum("gomyx,gmi->goiyx", local.weight.unflatten(0, (local.groups, -1)), mixes).flatten(0, 1)


class _TransposedAttention(nn.Module):
    """Attention across channels, so that its cost grows only with the number of pixels."""

    def __init__(self, width: int, heads: int, dense: bool) -> None:
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.expand = _pointwise(width, 3 * width)
        self.local = nn.Conv2d(3 * width, 3 * width, 3, padding=1, groups=1 if dense else 3 * width, bias=False)
        self.reduce = _pointwise(width, width)

    def _weights(self, queries_and_keys: Tensor, pooled: bool) -> Tensor:
        """(batch, width, width), and zero outside each head's block."""
        width, heads = queries_and_keys.shape[2] // 2, len(self.temperature)
        gram = (queries_and_keys.mT @ queries_and_keys).float()
        gram = gram.sum(0, keepdim=True) if pooled else gram
        lengths = (gram * torch.eye(2 * width, device=gram.device)).sum(2, keepdim=True).clamp_min(1e-24).sqrt()
        cosines = gram[:, :width, width:] / (lengths[:, :width] * lengths[:, width:].mT)
        head = torch.arange(width, device=gram.device) // (width // heads)
        return (cosines * self.temperature[head, 0]).masked_fill(head[:, None] != head, -1e30).softmax(2)

    def _as_convolution(self, weights: Tensor) -> Tensor:
        """With its attention fixed the whole step is linear: one kernel, which needs no queries or keys."""
        values = _merged_kernel(self.expand, self.local)[-weights.shape[1] :]
        return torch.einsum("om,miyx->oiyx", self.reduce.weight[..., 0, 0] @ weights[0], values)

    def forward(self, x: Tensor, tape: AttentionTape | None) -> Tensor:
        if tape and tape.position < len(tape.kernels):
            tape.position += 1
            return functional.conv2d(x, tape.kernels[tape.position - 1], padding=1)
        batch, width, rows, columns = x.shape
        pixels = self.local(self.expand(x)).permute(0, 2, 3, 1).flatten(1, 2)
        queries_and_keys, values = pixels.split([2 * width, width], 2)
        weights = self._weights(queries_and_keys, pooled=tape is not None).to(self.reduce.weight.dtype)
        if tape:
            tape.kernels.append(self._as_convolution(weights).contiguous(memory_format=torch.channels_last))
            tape.position += 1
        mixed = values @ (self.reduce.weight[..., 0, 0] @ weights).mT
        return mixed.view(batch, rows, columns, width).permute(0, 3, 1, 2)


class _GatedFeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, groups: int) -> None:
        super().__init__()
        self.expand = _pointwise(width, 2 * hidden)
        self.local = nn.Conv2d(2 * hidden, 2 * hidden, 3, padding=1, groups=groups, bias=False)
        self.reduce = _pointwise(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.bfloat16:  # its arithmetic is so cheap that a dense kernel beats a second trip to memory
            kernels = _merged_kernel(self.expand, self.local).chunk(2)
            gate, value = (functional.conv2d(x, kernel, padding=1) for kernel in kernels)
        else:
            gate, value = self.local(self.expand(x)).chunk(2, 1)
        return self.reduce(functional.gelu(gate.contiguous(memory_format=torch.channels_last)) * value)


class FusionTransformerBlock(nn.Module):
    """With `base`, the block that extracts and fuses base features."""

    def __init__(self, width: int, heads: int, base: bool = False) -> None:
        super().__init__()
        self.attention_norm, self.attention = _ChannelNorm(width), _TransposedAttention(width, heads, dense=base)
        self.feed_norm = _ChannelNorm(width)
        self.feed = _GatedFeedForward(width, width, width) if base else _GatedFeedForward(width, 2 * width, 4 * width)

    def forward(self, x: Tensor, tape: AttentionTape | None = None) -> Tensor:
        x = x + self.attention(self.attention_norm(x), tape)
        return x + self.feed(self.feed_norm(x))


def _bottleneck(width: int) -> nn.Sequential:
    local = nn.Conv2d(2 * width, 2 * width, 3, padding=1, padding_mode="reflect", groups=2 * width, bias=False)
    return nn.Sequential(
        _pointwise(width, 2 * width), nn.ReLU6(True), local, nn.ReLU6(True), _pointwise(2 * width, width)
    )


class DetailNode(nn.Module):
    """An affine coupling layer, which loses nothing of its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.phi, self.rho, self.eta = (_bottleneck(width // 2) for _ in range(3))
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        first, second = (half.contiguous(memory_format=torch.channels_last) for half in self.mix(x).chunk(2, 1))
        second = second + self.phi(first)
        return torch.cat([first * self.rho(second).exp() + self.eta(second), second], 1)
