"""CDDFuse's losses, for images in 0..1."""

import torch
from monai.losses import SSIMLoss
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from monai_hrnet.fusion.edges import qabf, sobel


def _correlation(first: Tensor, second: Tensor) -> Tensor:
    first, second = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (first, second))
    scale = (first.square().sum((2, 3)) * second.square().sum((2, 3)) + 1e-6).sqrt()
    return ((first * second).sum((2, 3)) / scale).mean()


def _edges(image: Tensor) -> Tensor:
    across, down = sobel(image)
    return across.abs() + down.abs()


def decomposition_loss(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> Tensor:
    """Of two images' (base, detail) features: bases should correlate, and details not."""
    return _correlation(first[1], second[1]) ** 2 / (1.01 + _correlation(first[0], second[0]))


class ReconstructionLoss(nn.Module):
    """Phase 1. `rebuilt` and `image` have both sources as channels."""

    def __init__(self) -> None:
        super().__init__()
        self.ssim = SSIMLoss(2)

    def forward(self, rebuilt: Tensor, image: Tensor) -> Tensor:
        each = mse_loss(rebuilt, image) + 5 * self.ssim(rebuilt, image)
        return 2 * each + 5 * l1_loss(_edges(rebuilt[:, :1]), _edges(image[:, :1]))


class FusionLoss(nn.Module):
    """Phase 2. The published loss has both weights at 0.

    Args:
        edge_weight: of 1 − Qabf, which also asks for the edges' directions.
        black_weight: of the brightness left where both sources are black; one level there ruins the published SSIM.
    """

    def __init__(self, edge_weight: float = 0.0, black_weight: float = 0.0) -> None:
        super().__init__()
        self.edge_weight, self.black_weight = edge_weight, black_weight

    def forward(self, fused: Tensor, image: Tensor) -> Tensor:
        brightest = image.amax(1, keepdim=True)
        loss = l1_loss(fused, brightest) + 10 * l1_loss(_edges(fused), _edges(image).amax(1, keepdim=True))
        if self.edge_weight:
            loss = loss + self.edge_weight * (1 - qabf(255 * fused, *(255 * image).chunk(2, 1), floor=0.5))
        return loss + self.black_weight * (torch.log1p(255 * fused) * (brightest == 0)).mean()
