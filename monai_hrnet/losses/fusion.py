"""CDDFuse's losses, for images in 0..1."""

import torch
from monai.losses import SSIMLoss
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from monai_hrnet.fusion.edges import qabf, sobel

_FLOOR = 0.1  # in squared grey levels: about what rounding adds


def _correlation(first: Tensor, second: Tensor) -> Tensor:
    first, second = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (first, second))
    scale = (first.square().sum((2, 3)) * second.square().sum((2, 3)) + 1e-6).sqrt()
    return ((first * second).sum((2, 3)) / scale).mean()


def _edges(image: Tensor) -> Tensor:
    across, down = sobel(image)
    return across.abs() + down.abs()


def _local_mean(image: Tensor, size: int) -> Tensor:
    """Under a Gaussian window, at every second pixel. As matrix products it is quick to differentiate."""
    windows = []
    for side in image.shape[2:]:
        offsets = torch.arange(side, device=image.device) - torch.arange(0, side, 2, device=image.device)[:, None]
        windows.append((-0.5 * (offsets / (size / 5)) ** 2).softmax(1))
    return windows[0] @ image @ windows[1].T


def _local_moments(fused: Tensor, sources: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The fusion's local variance, each source's, and their covariances."""
    own, others = _local_mean(fused, size), _local_mean(sources, size)
    return (
        (_local_mean(fused * fused, size) - own * own).clamp_min(0),
        (_local_mean(sources * sources, size) - others * others).clamp_min(0),
        _local_mean(fused * sources, size) - own * others,
    )


def information_kept(fused: Tensor, sources: Tensor) -> Tensor:
    """A smooth stand-in for VIF, on its three finest scales, for grey levels 0..255."""
    kept = offered = fused.new_zeros(())
    for size, coarser in ((17, 9), (9, 5), (5, 3)):
        own, variance, covariance = _local_moments(fused, sources, size)
        explained = covariance.clamp_min(0).square() / (variance + 0.05)
        kept = kept + (explained / ((own - explained).clamp_min(0) + 2)).log1p().sum((0, 2, 3))
        offered = offered + (variance / 2).log1p().sum((0, 2, 3))
        fused, sources = _local_mean(fused, coarser), _local_mean(sources, coarser)
    return (kept / (offered + 1e-3)).sum()


def structure_kept(fused: Tensor, sources: Tensor) -> Tensor:
    """SSIM summed over the sources, for grey levels 0..255. Like the published one, it minds even the darkest noise."""
    own, variance, covariance = _local_moments(fused, sources, 9)
    own_mean, means = _local_mean(fused, 9), _local_mean(sources, 9)
    brightness = (2 * own_mean * means + _FLOOR) / (own_mean * own_mean + means * means + _FLOOR)
    return (brightness * (2 * covariance + _FLOOR) / (own + variance + _FLOOR)).sum(1).mean()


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
    """Phase 2. The defaults give the published loss.

    Args:
        brightness_weight: of the distance from the brighter source. It keeps the PET in a fusion that VIF would prefer
            to be a plain copy of the MRI.
        edge_weight: of 1 − Qabf, which also asks for the edges' directions.
        information_weight: of the visual information that is lost, as VIF measures it.
        structure_weight: of the local structure that is lost. It keeps the sulci under a bright PET.
        black_weight: of the brightness left where both sources are black; one level there ruins the published SSIM.
    """

    def __init__(
        self,
        edge_weight: float = 0.0,
        black_weight: float = 0.0,
        information_weight: float = 0.0,
        structure_weight: float = 0.0,
        brightness_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.edge_weight, self.black_weight = edge_weight, black_weight
        self.structure_weight = structure_weight
        self.information_weight, self.brightness_weight = information_weight, brightness_weight

    def forward(self, fused: Tensor, image: Tensor) -> Tensor:
        brightest = image.amax(1, keepdim=True)
        loss = self.brightness_weight * l1_loss(fused, brightest)
        loss = loss + 10 * l1_loss(_edges(fused), _edges(image).amax(1, keepdim=True))
        if self.edge_weight:
            loss = loss + self.edge_weight * (1 - qabf(255 * fused, *(255 * image).chunk(2, 1), floor=0.5))
        if self.information_weight:
            loss = loss + self.information_weight * (2 - information_kept(255 * fused, 255 * image))
        if self.structure_weight:
            loss = loss + self.structure_weight * (2 - structure_kept(255 * fused, 255 * image))
        return loss + self.black_weight * (torch.log1p(255 * fused) * (brightest == 0)).mean()
