"""What one training step minimises. Each is a module, so that it can be shared between processes."""

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from monai_hrnet.losses.registration import HRNetLoss
from monai_hrnet.networks.hrnet import HRNet, Prediction


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 convolutions, where the hardware has them. Flows and grids stay in float32."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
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
