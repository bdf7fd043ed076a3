"""What one pass of the network says, for each window, about whether two images belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monai_hrnet.geometry.flows import cosine, length, resize_flow, warp, weighted_mean
from monai_hrnet.networks.heads import Estimate


@dataclass(frozen=True)
class WindowScores:
    """Each is (windows,).

    Attributes:
        agreement: the correlation of the two images' features in their detail alone; any two heads agree in outline.
        likeness: the features' cosine over the whole subject, as one patch of anything can be matched.
        coarse_likeness: the same at the middle scale.
        stray: how far, in its cells, the finest scale's own measurements lie from the smooth flow fitted to them.
        coarse_stray: the same at the middle scale.
        scale_gap: how far, in the finest cells, the middle scale's flow lies from the finest one's.
        certainty: the network's mean confidence over the subject.
        area: the share of the window that the subject covers.
    """

    agreement: np.ndarray
    likeness: np.ndarray
    coarse_likeness: np.ndarray
    stray: np.ndarray
    coarse_stray: np.ndarray
    scale_gap: np.ndarray
    certainty: np.ndarray
    area: np.ndarray

    def mean(self, weights: np.ndarray) -> dict[str, float]:
        shares = (weights + 1e-12) / (weights + 1e-12).sum()
        return {field.name: float(shares @ getattr(self, field.name)) for field in fields(self)}


def _detail_agreement(fixed: Tensor, warped: Tensor, weights: Tensor) -> Tensor:
    pair = torch.cat([fixed, warped], 1)
    rows = pair[..., :-2, :] + pair[..., 1:-1, :] + pair[..., 2:, :]
    first, second = (9 * pair[..., 1:-1, 1:-1] - rows[..., :-2] - rows[..., 1:-1] - rows[..., 2:]).chunk(2, 1)
    products = (first * second, first * first, second * second)
    cross, own, other = (weighted_mean(part.sum(1, keepdim=True), weights[..., 1:-1, 1:-1]) for part in products)
    return cross / (own * other + 1e-20).sqrt()


def _stray(estimate: Estimate, subject: Tensor) -> Tensor:
    """The paper's heads measure nothing at a cell, and so never stray."""
    local_flow = estimate.flow if estimate.local_flow is None else estimate.local_flow
    return weighted_mean(length(local_flow - estimate.flow), subject)


def score_windows(
    fixed: Sequence[Tensor], moving: Sequence[Tensor], estimates: Sequence[Estimate], subject: Tensor
) -> Tensor:
    """(windows, scores), in `WindowScores`' order, from each scale's features. `subject` weights the finest cells."""
    middle = len(estimates) // 2
    finest, coarse = estimates[0], estimates[middle]
    coarse_subject = functional.adaptive_avg_pool2d(subject, (coarse.flow.shape[2], coarse.flow.shape[3]))
    warped, coarse_warped = (warp(moving[n], estimates[n].flow, padding="border") for n in (0, middle))
    scores = [
        _detail_agreement(fixed[0], warped, finest.confidence * subject),
        weighted_mean(cosine(fixed[0], warped), subject),
        weighted_mean(cosine(fixed[middle], coarse_warped), coarse_subject),
        _stray(finest, subject),
        _stray(coarse, coarse_subject),
        weighted_mean(length(resize_flow(coarse.flow, finest.flow.shape[2:]) - finest.flow), subject),
        weighted_mean(finest.confidence, subject),
        subject.mean((1, 2, 3)),
    ]
    return torch.stack(scores, 1)


def roughness(images: Tensor) -> float:
    """Fine detail as a share of coarse detail."""
    medium, coarse = (functional.avg_pool2d(images[:, :1], size) for size in (2, 8))
    small, large = (x.diff(2, dim=2).abs().mean() + x.diff(2, dim=3).abs().mean() for x in (medium, coarse))
    return float(small / (large + 1e-9))
