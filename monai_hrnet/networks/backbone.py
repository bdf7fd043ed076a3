"""The feature pyramid that both images share."""

from collections.abc import Sequence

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


def upsample(features: Tensor, like: Tensor) -> Tensor:
    if features.shape[2:] == like.shape[2:]:
        return features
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
