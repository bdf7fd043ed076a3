"""The residual state-space block of MambaIR."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_hrnet.networks.scan import selective_scan

_WAYS = 4


class SelectiveScan2d(nn.Module):
    """SS2D: scans (batch, h, w, channels) by rows and by columns, in both directions."""

    def __init__(self, channels: int, states: int = 16) -> None:
        super().__init__()
        inner, rank = 2 * channels, math.ceil(channels / 16)
        self.splits = [rank, states, states]
        self.expand = nn.Linear(channels, 2 * inner, bias=False)
        self.local = nn.Conv2d(inner, inner, 3, padding=1, groups=inner)
        self.select = nn.Parameter(torch.empty(_WAYS, inner, rank + 2 * states).uniform_(-1, 1) / math.sqrt(inner))
        self.step_weight = nn.Parameter(torch.empty(_WAYS, rank, inner).uniform_(-1, 1) / math.sqrt(rank))
        step = torch.empty(_WAYS, 1, inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())
        self.a_log = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(_WAYS, 1, inner))
        self.skip = nn.Parameter(torch.ones(_WAYS, inner))
        self.norm = nn.LayerNorm(inner)
        self.reduce = nn.Linear(inner, channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[1:3]
        u, gate = self.expand(x).chunk(2, -1)
        u = functional.silu(self.local(u.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        u = torch.stack([u.flatten(1, 2), u.transpose(1, 2).flatten(1, 2)], 1)
        u = torch.cat([u, u.flip(2)], 1)
        low_rank, b, c = (u @ self.select).split(self.splits, -1)
        delta = functional.softplus(low_rank @ self.step_weight + self.step_bias)
        onward, back = selective_scan(u, delta, -self.a_log.exp(), b, c, self.skip).chunk(2, 1)
        by_rows, by_columns = (onward + back.flip(2)).unbind(1)
        y = by_rows.unflatten(1, (height, width)) + by_columns.unflatten(1, (width, height)).transpose(1, 2)
        return self.reduce(self.norm(y) * functional.silu(gate))


class ChannelAttentionBlock(nn.Module):
    """CAB: a narrow pair of convolutions, weighted by squeeze and excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow, squeezed = max(1, channels // 3), max(1, channels // 30)
        self.body = nn.Sequential(
            nn.Conv2d(channels, narrow, 3, padding=1), nn.GELU(), nn.Conv2d(narrow, channels, 3, padding=1)
        )
        self.excite = nn.Sequential(nn.Linear(channels, squeezed), nn.ReLU(), nn.Linear(squeezed, channels))

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        return y * self.excite(y.mean((2, 3))).sigmoid()[..., None, None]


class ResidualStateSpaceBlock(nn.Module):
    """RSSB, on (batch, channels, h, w)."""

    def __init__(self, channels: int, states: int = 16) -> None:
        super().__init__()
        self.scan_norm, self.scan = nn.LayerNorm(channels), SelectiveScan2d(channels, states)
        self.attention_norm, self.attention = nn.LayerNorm(channels), ChannelAttentionBlock(channels)
        self.scan_skip, self.attention_skip = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)
        y = self.scan_skip * x + self.scan(self.scan_norm(x))
        attended = self.attention(self.attention_norm(y).permute(0, 3, 1, 2))
        return (self.attention_skip * y).permute(0, 3, 1, 2) + attended
