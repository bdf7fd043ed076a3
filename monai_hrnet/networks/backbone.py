"""The feature pyramid that both images share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_hrnet.networks.norm import ModalityConv


class _Stage(nn.Module):
    def __init__(self, in_channels: int, channels: int, stride: int, depth: int, msbn: bool) -> None:
        super().__init__()
        # An even kernel keeps a halved grid centred on the one above it.
        self.enter = ModalityConv(in_channels, channels, 4 if stride == 2 else 3, stride, msbn)
        self.residuals = nn.ModuleList(ModalityConv(channels, channels, msbn=msbn) for _ in range(depth))

    def forward(self, x: Tensor, modality: int | None) -> Tensor:
        x = self.enter(x, modality).relu_()
        for residual in self.residuals:
            x = (x + residual(x, modality)).relu_()
        return x


class _TopDown(nn.Module):
    def __init__(self, coarse_channels: int, channels: int, msbn: bool) -> None:
        super().__init__()
        self.lateral = nn.Conv2d(coarse_channels, channels, 1, bias=False)
        self.merge = ModalityConv(channels, channels, msbn=msbn)

    def forward(self, x: Tensor, coarse: Tensor, modality: int | None) -> Tensor:
        return self.merge(x + upsample(self.lateral(coarse), x), modality).relu_()


def _doubled(x: Tensor, axis: int) -> Tensor:
    size = x.shape[axis]
    padded = torch.cat([x.narrow(axis, 0, 1), x, x.narrow(axis, size - 1, 1)], axis)
    halves = [0.75 * x + 0.25 * padded.narrow(axis, start, size) for start in (0, 2)]
    return torch.stack(halves, axis + 1).flatten(axis, axis + 1)


def upsample(features: Tensor, like: Tensor) -> Tensor:
    if features.shape[2:] == like.shape[2:]:
        return features
    if torch.compiler.is_compiling() and [2 * side for side in features.shape[2:]] == list(like.shape[2:]):
        # The compiler turns `interpolate` into a gather, which would take a tenth of a training step.
        return _doubled(_doubled(features.permute(0, 2, 3, 1), 2), 1).permute(0, 3, 1, 2)
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class MSBNBackbone(nn.Module):
    """Gives features at each scale, finest first. A top-down path brings context to the fine scales."""

    def __init__(
        self, in_channels: int, widths: Sequence[int], strides: Sequence[int], depths: Sequence[int], msbn: bool = True
    ) -> None:
        super().__init__()
        inputs = [in_channels, *widths[:-1]]
        self.stages = nn.ModuleList(_Stage(*sizes, msbn) for sizes in zip(inputs, widths, strides, depths, strict=True))
        self.top_down = nn.ModuleList(_TopDown(widths[i + 1], widths[i], msbn) for i in range(len(widths) - 1))

    def forward(self, x: Tensor, modality: int | None) -> list[Tensor]:
        features = []
        for stage in self.stages:
            x = stage(x, modality)
            features.append(x)
        for i in reversed(range(len(self.top_down))):
            features[i] = self.top_down[i](features[i], features[i + 1], modality)
        return features
