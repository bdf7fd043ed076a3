"""What one training step minimises. Each objective is a module, so that it can be shared between processes."""

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from monai_hrnet.compiled import cpu_has_bfloat16
from monai_hrnet.losses.fusion import FusionLoss, ReconstructionLoss, decomposition_loss
from monai_hrnet.losses.registration import HRNetLoss
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.hrnet import HRNet, Prediction

_Features = tuple[Tensor, Tensor]


class HRNetTrainingInferer(Inferer):
    """Gives every scale's flow and features, where calling the network gives only the final flow.

    With `bfloat16`, convolutions use it where the hardware has it. Flows and grids stay in float32.
    """

    def __init__(self, bfloat16: bool = True) -> None:
        self.bfloat16_on = {
            "cpu": bfloat16 and cpu_has_bfloat16(),
            "cuda": bfloat16 and torch.cuda.is_available() and torch.cuda.is_bf16_supported(),
        }

    def __call__(self, inputs: Tensor, network: HRNet) -> Prediction:  # type: ignore[override]
        with torch.autocast(inputs.device.type, torch.bfloat16, self.bfloat16_on.get(inputs.device.type, False)):
            return network.predict(inputs)


class RegistrationObjective(nn.Module):
    """HRNet's losses on a batch with `image`, `flow` and `mask`.

    `compiled` uses `torch.compile`, which needs a C++ compiler and repays its minutes only in a long run.
    """

    def __init__(self, network: HRNet, inferer: Inferer, loss: HRNetLoss, compiled: bool = False) -> None:
        super().__init__()
        self.network, self.inferer, self.loss = network, inferer, loss
        self.terms = torch.compile(self._terms, dynamic=False) if compiled else self._terms

    def _terms(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.loss.terms(self.inferer(batch["image"], self.network), batch["flow"], batch["mask"])

    def forward(self, batch: dict[str, Tensor], progress: float) -> Tensor:
        return self.loss.total(self.terms(batch), progress)


class FusionTrainingInferer(Inferer):
    """Gives both sources' features, and either their fusion or each source rebuilt from its own."""

    def __call__(self, inputs: Tensor, network: CDDFuse, fuse: bool = True) -> tuple[list[_Features], Tensor]:  # type: ignore[override]
        sources = inputs.chunk(2, 1)
        features = [network.encode(source) for source in sources]
        if fuse:
            return features, network.decode(network.merge(features[0], features[1]))
        rebuilt = [network.decode(own, residual=source) for own, source in zip(features, sources, strict=True)]
        return features, torch.cat(rebuilt, 1)


class FusionObjective(nn.Module):
    """Reconstruction for the first `first_phase` of training, and then fusion."""

    def __init__(
        self,
        network: CDDFuse,
        inferer: Inferer,
        loss: FusionLoss,
        first_phase: float = 1 / 3,
        decomposition_weight: float = 2.0,
    ) -> None:
        super().__init__()
        self.network, self.inferer = network, inferer
        self.fusion_loss, self.reconstruction_loss = loss, ReconstructionLoss()
        self.first_phase, self.decomposition_weight = first_phase, decomposition_weight

    def forward(self, batch: dict[str, Tensor], progress: float) -> Tensor:
        fuse = progress >= self.first_phase
        features, output = self.inferer(batch["image"], self.network, fuse)
        loss = (self.fusion_loss if fuse else self.reconstruction_loss)(output, batch["image"])
        return loss + self.decomposition_weight * decomposition_loss(*features)
