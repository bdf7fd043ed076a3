"""HRNet, the Hybrid Registration Network: two images in, one displacement field out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from monai_hrnet.geometry.flows import resize_flow
from monai_hrnet.networks.backbone import MSBNBackbone
from monai_hrnet.networks.cdap import CDAP, Encoding
from monai_hrnet.networks.heads import Estimate
from monai_hrnet.networks.hppm import HPPM
from monai_hrnet.networks.norm import FIXED, MOVING, ModalityConv


@dataclass
class Prediction:
    """All that the losses need. `estimates` runs from the finest scale to the coarsest."""

    estimates: list[Estimate]
    fixed: Encoding
    moving: Encoding


class HRNet(nn.Module):
    """Presets differ only in these arguments. Each list has one entry for each scale, finest first.

    Args:
        size: side of the square images that the network is trained and run on.
        in_channels: channels of each of the two images. Grey images are always accepted.
        widths: backbone channels.
        strides: each scale's stride from the one before.
        depths: residual convolutions in the backbone.
        feature_widths: channels of the shared and of the private features.
        hrb_widths: channels of the registration blocks.
        rssbs: RSSBs in each registration block.
        heads: `rigid`, `flow`, `matched` or `solved`.
        frequencies: cosines along each axis of a matched or solved flow.
        states: state size of the scans.
        cdap_kernel: kernel size of the shared and private extractors.
        cdap_hidden: width of ILDA's attention and of DSS's generator.
        msbn: whether each modality has its own batch norm.
        cdap: whether features are disentangled and projected.
        hrb_activation: whether a leaky ReLU follows each registration block's convolution. The paper has none.
    """

    def __init__(
        self,
        size: int,
        in_channels: int,
        widths: Sequence[int],
        strides: Sequence[int],
        depths: Sequence[int],
        feature_widths: Sequence[int],
        hrb_widths: Sequence[int],
        rssbs: Sequence[int],
        heads: Sequence[str],
        frequencies: Sequence[int],
        states: int = 16,
        cdap_kernel: int = 1,
        cdap_hidden: int = 16,
        msbn: bool = True,
        cdap: bool = True,
        hrb_activation: bool = True,
    ) -> None:
        super().__init__()
        self.size, self.in_channels, self.msbn = size, in_channels, msbn
        self.backbone = MSBNBackbone(in_channels, widths, strides, depths, msbn)
        self.cdap = CDAP(widths, feature_widths, cdap_kernel, cdap_hidden, cdap)
        self.hppm = HPPM(feature_widths, hrb_widths, rssbs, states, heads, frequencies, hrb_activation)

    def _pyramid(self, image: Tensor, modality: int | None) -> list[Tensor]:
        image = image.expand(-1, self.in_channels, -1, -1).contiguous(memory_format=torch.channels_last)
        return self.backbone(image, modality)

    def encode(self, image: Tensor, modality: int, bases: Sequence[Tensor] = ()) -> Encoding:
        return self.cdap(self._pyramid(image, modality), modality, bases)

    def encode_fixed(self, image: Tensor) -> Encoding:
        return self.encode(image, FIXED)

    def encode_moving(self, image: Tensor, fixed: Encoding) -> Encoding:
        return self.encode(image, MOVING, fixed.bases)

    def predict(self, image: Tensor) -> Prediction:
        fixed_image, moving_image = image.chunk(2, 1)
        if self.msbn:
            fixed = self.encode_fixed(fixed_image)
            moving = self.encode_moving(moving_image, fixed)
        else:
            # A shared norm must see both modalities in one batch, as its running statistics do.
            halves = [x.chunk(2) for x in self._pyramid(torch.cat([fixed_image, moving_image]), None)]
            fixed = self.cdap([half[0] for half in halves], FIXED)
            moving = self.cdap([half[1] for half in halves], MOVING, fixed.bases)
        return Prediction(self.hppm(fixed.features, moving.features), fixed, moving)

    def forward(self, image: Tensor) -> Tensor:
        """The flow, (batch, 2, h, w), for normalised fixed and moving images stacked as channels."""
        return resize_flow(self.predict(image).estimates[0].flow, image.shape[2:])

    def fold_norms(self) -> HRNet:
        """Makes inference faster, and training impossible."""
        for module in list(self.eval().modules()):
            if isinstance(module, ModalityConv):
                module.fold()
        return self.requires_grad_(False)
