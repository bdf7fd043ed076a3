"""What one pass of the network says about whether two images belong together."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from monai_hrnet.geometry.flows import cosine, length, warp, weighted_mean
from monai_hrnet.networks.heads import Estimate

_SUBJECT_LEVEL = 0.25


def detail_agreement(fixed: Tensor, warped: Tensor, weights: Tensor) -> Tensor:
    """The correlation of two feature maps' detail alone: any two heads agree in outline."""
    pair = torch.cat([fixed, warped], 1)
    rows = pair[..., :-2, :] + pair[..., 1:-1, :] + pair[..., 2:, :]
    first, second = (9 * pair[..., 1:-1, 1:-1] - rows[..., :-2] - rows[..., 1:-1] - rows[..., 2:]).chunk(2, 1)
    products = (first * second, first * first, second * second)
    cross, own, other = (weighted_mean(part.sum(1, keepdim=True), weights[..., 1:-1, 1:-1]) for part in products)
    return cross / (own * other + 1e-20).sqrt()


def likeness(fixed: Tensor, warped: Tensor, estimates: Sequence[Estimate], moving_image: Tensor) -> Tensor:
    """Over the whole subject, not only where the network is sure, as one patch of anything can be matched.

    It is the features' cosine, less how far in cells the middle scale's own measurements stray from its flow.
    """
    finest, middle = estimates[0], estimates[len(estimates) // 2]
    levels = functional.adaptive_avg_pool2d(moving_image[:, :1], (fixed.shape[2], fixed.shape[3]))
    subject = (warp(levels, finest.flow) > _SUBJECT_LEVEL).float()
    score = weighted_mean(cosine(fixed, warped), subject)
    if middle.local_flow is None:
        return score
    coarse_subject = functional.adaptive_avg_pool2d(subject, (middle.flow.shape[2], middle.flow.shape[3]))
    return score - weighted_mean(length(middle.local_flow - middle.flow), coarse_subject)


def roughness(images: Tensor) -> float:
    """Fine detail as a share of coarse detail."""
    medium, coarse = (functional.avg_pool2d(images[:, :1], size) for size in (2, 8))
    small, large = (x.diff(2, dim=2).abs().mean() + x.diff(2, dim=3).abs().mean() for x in (medium, coarse))
    return float(small / (large + 1e-9))
