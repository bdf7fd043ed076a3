"""MSBN: one convolution for both images, and batch normalisation for each modality."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

FIXED, MOVING = 0, 1


class ModalityConv(nn.Module):
    """A shared convolution, then the modality's own batch norm. Without `msbn` the norm is shared too."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1, msbn: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(out_channels) for _ in range(2 if msbn else 1))
        self.folded: nn.ModuleList | None = None

    def forward(self, x: Tensor, modality: int | None) -> Tensor:
        """With no `modality`, `x` holds a batch of fixed images and then as many moving ones."""
        if modality is None:
            parts = self.conv(x).chunk(len(self.norms))
            return torch.cat([norm(part) for norm, part in zip(self.norms, parts, strict=True)])
        own = modality % len(self.norms)
        return self.norms[own](self.conv(x)) if self.folded is None else self.folded[own](x)

    def fold(self) -> None:
        """Merges each norm into a copy of the convolution. The block can't be trained afterwards."""
        self.folded = nn.ModuleList(fuse_conv_bn_eval(self.conv, norm) for norm in self.norms)  # type: ignore[arg-type]
