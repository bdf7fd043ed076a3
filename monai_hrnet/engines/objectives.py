"""What one training step minimises. Each is a module, so that it can be shared between processes."""

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from monai_hrnet.losses.fusion import FusionLoss, ReconstructionLoss, decomposition_loss
from monai_hrnet.losses.registration import HRNetLoss
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.hrnet import HRNet, Prediction


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 convolutions, where the hardware has them. Flows and grids stay in float32."""
    native = (
        torch.cuda.is_bf16_supported()
        if device.type == "cuda"
        else torch.cpu.get_capabilities().get("avx512_bf16", False)
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native and device.type in ("cpu", "cuda"))


class HRNetTrainingInferer(Inferer):
    """Gives every scale's flow and features, where calling the network gives only the final flow."""

    def __call__(self, inputs: Tensor, network: HRNet) -> Prediction:  # type: ignore[override]
        with mixed_precision(inputs.device):
            return network.predict(inputs)


class RegistrationObjective(nn.Module):
    def __init__(self, network: HRNet, inferer: Inferer, loss: HRNetLoss) -> None:
        super().__init__()
        self.network, self.inferer, self.loss = network, inferer, loss

    def forward(self, batch: dict[str, Tensor], progress: float) -> Tensor:
        return self.loss(self.inferer(batch["image"], self.network), batch["flow"], batch["mask"], progress)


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
