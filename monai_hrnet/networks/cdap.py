"""CDAP: cross-scale disentanglement and adaptive projection."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn


@dataclass
class Encoding:
    """One image at each scale, finest first."""

    features: list[Tensor]
    private: list[Tensor] = field(default_factory=list)
    bases: list[Tensor] = field(default_factory=list)

    @staticmethod
    def join(batches: Sequence[Encoding]) -> Encoding:
        """One batch from several, for inference."""
        features = [torch.cat(scale) for scale in zip(*(batch.features for batch in batches), strict=True)]
        return Encoding(
            features, [], [torch.cat(scale) for scale in zip(*(batch.bases for batch in batches), strict=True)]
        )

    def select(self, index: Tensor | slice) -> Encoding:
        """Picks or repeats items of the batch."""
        return Encoding(*([part[index] for part in parts] for parts in (self.features, self.private, self.bases)))


class ILDA(nn.Module):
    """Channel gates for each scale, from attention over it and its two neighbours."""

    def __init__(self, widths: Sequence[int], attention_width: int) -> None:
        super().__init__()
        self.project = nn.ModuleList(nn.Linear(width, 3 * attention_width, bias=False) for width in widths)
        self.gate = nn.ModuleList(nn.Linear(attention_width, width) for width in widths)
        last = len(widths) - 1
        # A boundary scale stands in for its missing neighbour.
        neighbours = torch.tensor([[max(i - 1, 0), i, min(i + 1, last)] for i in range(last + 1)])
        self.neighbours: Tensor
        self.register_buffer("neighbours", neighbours, persistent=False)

    def forward(self, descriptors: Sequence[Tensor]) -> list[Tensor]:
        projected = torch.stack([project(part) for project, part in zip(self.project, descriptors, strict=True)], 1)
        query, key, value = projected.chunk(3, -1)
        scores = (query[:, :, None] * key[:, self.neighbours]).sum(-1, keepdim=True) * query.shape[-1] ** -0.5
        attended = (scores.softmax(2) * value[:, self.neighbours]).sum(2)
        return [gate(part).sigmoid() for gate, part in zip(self.gate, attended.unbind(1), strict=True)]


class DSS(nn.Module):
    """Generates a near-orthogonal basis for each sample: the identity, turned a little."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        last = nn.Linear(hidden, width * width, bias=False)
        nn.init.zeros_(last.weight)
        self.generate = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), last)

    def forward(self, descriptor: Tensor) -> Tensor:
        width = descriptor.shape[1]
        change = self.generate(descriptor).unflatten(1, (width, width)) / width
        return torch.eye(width, device=descriptor.device) + change


class CDAP(nn.Module):
    """Splits features into shared and private parts, gates them, and projects them on the pair's basis.

    The basis comes from the fixed image, so that a fixed image is encoded once for any number of moving ones.
    Without `enabled`, only the shared extractor is left.
    """

    def __init__(
        self, widths: Sequence[int], feature_widths: Sequence[int], kernel: int, hidden: int, enabled: bool = True
    ) -> None:
        super().__init__()

        def extractors() -> nn.ModuleList:
            pairs = zip(widths, feature_widths, strict=True)
            return nn.ModuleList(nn.Conv2d(width, out, kernel, padding=kernel // 2) for width, out in pairs)

        self.enabled = enabled
        self.shared = extractors()
        if enabled:
            self.private = nn.ModuleList([extractors(), extractors()])
            self.shared_gates, self.private_gates = ILDA(feature_widths, hidden), ILDA(feature_widths, hidden)
            self.gamma = nn.Parameter(torch.full((len(widths),), 0.1))
            self.dss = nn.ModuleList(DSS(width, hidden) for width in feature_widths)

    def forward(self, pyramid: Sequence[Tensor], modality: int, bases: Sequence[Tensor] = ()) -> Encoding:
        shared = [extract(x) for extract, x in zip(self.shared, pyramid, strict=True)]
        if not self.enabled:
            return Encoding([x.float().contiguous() for x in shared])
        private = [extract(x) for extract, x in zip(self.private[modality], pyramid, strict=True)]  # type: ignore[call-overload]
        with torch.autocast(pyramid[0].device.type, enabled=False):
            shared, private = ([x.float() for x in maps] for maps in (shared, private))
            descriptors = [x.mean((2, 3)) for x in shared]
            keep, remove = self.shared_gates(descriptors), self.private_gates([x.mean((2, 3)) for x in private])
            bases = bases or [dss(descriptor) for dss, descriptor in zip(self.dss, descriptors, strict=True)]
            features = []
            for i, basis in enumerate(bases):
                # W(αˢ⊙Fˢ − γαᵖ⊙Fᵖ), with the gates folded into the small matrix.
                kept = (basis * keep[i][:, None]) @ shared[i].flatten(2)
                projected = torch.baddbmm(kept, basis * (-self.gamma[i] * remove[i][:, None]), private[i].flatten(2))
                features.append(projected.view_as(shared[i]))
        return Encoding(features, private, list(bases))
