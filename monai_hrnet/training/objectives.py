"""What one training step minimises. Each is a module, so that it can be shared between processes."""

import torch
from torch import Tensor, nn

from monai_hrnet.losses.fusion import FusionLoss, ReconstructionLoss, decomposition_loss
from monai_hrnet.losses.registration import HRNetLoss
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.hrnet import HRNet


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


class RegistrationObjective(nn.Module):
    """HRNet's losses on a batch with `image`, `flow` and `mask`.

    Args:
        bfloat16: whether convolutions use it, where the hardware has it. Flows and grids stay in float32.
        compiled: whether to use `torch.compile`, which needs a C++ compiler and repays its minutes only in a long run.
    """

    def __init__(self, network: HRNet, loss: HRNetLoss, bfloat16: bool = True, compiled: bool = False) -> None:
        super().__init__()
        self.network, self.loss, self.bfloat16 = network, loss, bfloat16
        self.terms = torch.compile(self._terms, dynamic=False) if compiled else self._terms

    def _terms(self, image: Tensor, flow: Tensor, mask: Tensor, bfloat16: bool) -> dict[str, Tensor]:
        with torch.autocast(image.device.type, torch.bfloat16, enabled=bfloat16):
            prediction = self.network.predict(image)
        return self.loss.terms(prediction, flow, mask)

    def forward(self, batch: dict[str, Tensor], progress: float) -> Tensor:
        bfloat16 = self.bfloat16 and has_bfloat16(batch["image"].device)
        return self.loss.total(self.terms(batch["image"], batch["flow"], batch["mask"], bfloat16), progress)


class FusionObjective(nn.Module):
    """Reconstruction for the first `first_phase` of training, and then fusion."""

    def __init__(
        self, network: CDDFuse, loss: FusionLoss, first_phase: float = 1 / 3, decomposition_weight: float = 2.0
    ) -> None:
        super().__init__()
        self.network, self.fusion_loss, self.reconstruction_loss = network, loss, ReconstructionLoss()
        self.first_phase, self.decomposition_weight = first_phase, decomposition_weight

    def forward(self, batch: dict[str, Tensor], progress: float) -> Tensor:
        image = batch["image"]
        sources = image.chunk(2, 1)
        features = [self.network.encode(source) for source in sources]
        if progress < self.first_phase:
            rebuilt = [self.network.decode(own, residual=source) for own, source in zip(features, sources, strict=True)]
            loss = self.reconstruction_loss(torch.cat(rebuilt, 1), image)
        else:
            loss = self.fusion_loss(self.network.decode(self.network.merge(features[0], features[1])), image)
        return loss + self.decomposition_weight * decomposition_loss(*features)
