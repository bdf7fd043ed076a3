"""HPPM: hybrid parameter prediction, from the coarsest scale to the finest."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from monai_hrnet.geometry.flows import resize_flow
from monai_hrnet.networks.backbone import upsample
from monai_hrnet.networks.heads import Estimate, build_head
from monai_hrnet.networks.rssb import ResidualStateSpaceBlock
from monai_hrnet.networks.warp import FlowWarp


class HybridRegistrationBlock(nn.Sequential):
    """HRB: a 3×3 convolution, then RSSBs."""

    def __init__(self, in_channels: int, width: int, rssbs: int, states: int, activation: bool = True) -> None:
        blocks = [ResidualStateSpaceBlock(width, states) for _ in range(rssbs)]
        after = nn.LeakyReLU(0.1, inplace=True) if activation else nn.Identity()
        super().__init__(nn.Conv2d(in_channels, width, 3, padding=1), after, *blocks)


class HPPM(nn.Module):
    """Every list runs from the finest scale to the coarsest."""

    def __init__(
        self,
        feature_widths: Sequence[int],
        widths: Sequence[int],
        rssbs: Sequence[int],
        states: int,
        heads: Sequence[str],
        frequencies: Sequence[int],
        activation: bool = True,
    ) -> None:
        super().__init__()
        inputs = [2 * features + coarser for features, coarser in zip(feature_widths, [*widths[1:], 0], strict=True)]
        self.blocks = nn.ModuleList(
            HybridRegistrationBlock(*sizes, states, activation) for sizes in zip(inputs, widths, rssbs, strict=True)
        )
        self.warp = FlowWarp()
        self.heads = nn.ModuleList(build_head(*head) for head in zip(heads, widths, frequencies, strict=True))

    def forward(self, fixed: Sequence[Tensor], moving: Sequence[Tensor]) -> list[Estimate]:
        estimates: list[Estimate] = []
        context: list[Tensor] = []
        for scale in reversed(range(len(self.blocks))):
            full_precision = torch.autocast(fixed[0].device.type, enabled=False)
            with full_precision:
                if estimates:
                    # Each scale has its own loss, so none is asked to repair another through the warp.
                    flow = resize_flow(estimates[-1].flow.detach(), fixed[scale].shape[2:])
                    warped = self.warp(moving[scale], flow)
                    context = [upsample(context[0], warped)]
                else:
                    flow, warped = torch.zeros_like(fixed[scale][:, :2]), moving[scale]
            pair = torch.cat([warped, fixed[scale]], 1).contiguous(memory_format=torch.channels_last)
            context = [self.blocks[scale](torch.cat([pair, *context], 1))]
            with full_precision:
                estimates.append(self.heads[scale](context[0].float(), fixed[scale], warped, flow))
        return estimates[::-1]
