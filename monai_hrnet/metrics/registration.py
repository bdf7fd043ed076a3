"""EPE, RE, NCC and folding. Each takes a batch and gives (batch, 1)."""

from typing import Any

import torch
from torch import Tensor

from monai_hrnet.geometry.flows import cosine, jacobian_determinant, length, warp, weighted_mean
from monai_hrnet.metrics.averaged import AveragedMetric


class EndPointErrorMetric(AveragedMetric):
    """EPE: `metric(flow, true_flow, mask=None)` is the mean distance between them, in pixels."""

    def _compute_tensor(self, y_pred: Tensor, y: Any = None, mask: Any = None, **_: Any) -> Tensor:
        distance = length(y_pred - y)
        weights = torch.ones_like(distance) if mask is None else mask.to(distance)
        return weighted_mean(distance, weights).where(weights.flatten(1).any(1), torch.nan)[:, None]


class WarpedErrorMetric(AveragedMetric):
    """RE: `metric(flow, true_flow, moving=image)` is the mean difference between the image warped by each."""

    def _compute_tensor(self, y_pred: Tensor, y: Any = None, moving: Any = None, **_: Any) -> Tensor:
        return (warp(moving, y_pred) - warp(moving, y)).abs().flatten(1).mean(1, keepdim=True)


class CrossCorrelationMetric(AveragedMetric):
    """NCC: `metric(image, other)` is their Pearson correlation."""

    def _compute_tensor(self, y_pred: Tensor, y: Any = None, **_: Any) -> Tensor:
        first, second = (x.flatten(1) - x.flatten(1).mean(1, keepdim=True) for x in (y_pred, y))
        return cosine(first, second)


class FoldingMetric(AveragedMetric):
    """`metric(flow)` is the share of pixels whose Jacobian determinant is not positive."""

    def _compute_tensor(self, y_pred: Tensor, y: Any = None, **_: Any) -> Tensor:
        return (jacobian_determinant(y_pred) <= 0).flatten(1).float().mean(1, keepdim=True)
