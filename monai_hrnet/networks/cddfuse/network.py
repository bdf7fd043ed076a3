"""The encoder, the fusion layers and the decoder."""

import torch
from torch import Tensor, nn

from monai_hrnet.networks.cddfuse.blocks import AttentionTape, DetailNode, FusionTransformerBlock


class CDDFuse(nn.Module):
    """Fuses the two channels of an image, grey levels over 255, into one. The defaults are the published network's."""

    def __init__(self, width: int = 64, heads: int = 8, blocks: int = 4, detail_nodes: int = 3) -> None:
        super().__init__()
        self.embed = nn.Conv2d(1, width, 3, padding=1, bias=False)
        self.encoder = nn.ModuleList(FusionTransformerBlock(width, heads) for _ in range(blocks))
        self.base = FusionTransformerBlock(width, heads, base=True)
        self.detail = nn.Sequential(*(DetailNode(width) for _ in range(detail_nodes)))
        self.fuse_base = FusionTransformerBlock(width, heads, base=True)
        self.fuse_detail = nn.Sequential(DetailNode(width))
        self.join = nn.Conv2d(2 * width, width, 1, bias=False)
        self.decoder = nn.ModuleList(FusionTransformerBlock(width, heads) for _ in range(blocks))
        self.output = nn.Sequential(
            nn.Conv2d(width, width // 2, 3, padding=1, bias=False),
            nn.LeakyReLU(0.01),
            nn.Conv2d(width // 2, 1, 3, padding=1, bias=False),
        )

    def encode(self, image: Tensor, tape: AttentionTape | None = None) -> tuple[Tensor, Tensor]:
        """One image's base and detail features."""
        x = self.embed(image).contiguous(memory_format=torch.channels_last)
        for block in self.encoder:
            x = block(x, tape)
        return self.base(x, tape), self.detail(x)

    def merge(
        self, first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor], tape: AttentionTape | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.fuse_base(first[0] + second[0], tape), self.fuse_detail(first[1] + second[1])

    def decode(
        self, features: tuple[Tensor, Tensor], residual: Tensor | None = None, tape: AttentionTape | None = None
    ) -> Tensor:
        x = self.join(torch.cat(features, 1))
        for block in self.decoder:
            x = block(x, tape)
        logits = self.output(x).float()
        return (logits if residual is None else logits + residual).sigmoid()

    def forward(self, image: Tensor, tape: AttentionTape | None = None) -> Tensor:
        first, second = (self.encode(channel, tape) for channel in image.chunk(2, 1))
        return self.decode(self.merge(first, second, tape), tape=tape)
