"""HRNet's seven losses and their three-stage curriculum."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_hrnet.geometry.flows import cosine, pixel_grid, resize_field, resize_flow, sample, weighted_mean
from monai_hrnet.geometry.smooth_fit import fit_smooth_flow
from monai_hrnet.networks.heads import Estimate
from monai_hrnet.networks.hrnet import Prediction

STAGE_ENDS = (0.1, 0.6, 1.0)
CURRICULUM = {
    "rigid": (3.0, 1.5, 1.0),
    "non_rigid": (6.0, 10.0, 12.0),
    "smoothness": (0.5, 0.5, 0.5),
    "triplet": (0.5, 0.5, 0.25),
    "cross_scale": (0.05, 0.05, 0.02),
    "decorrelation": (0.1, 0.1, 0.1),
    "orthogonality": (0.1, 0.1, 0.1),
}
_FEATURE_CELLS = 16  # feature losses read about this many cells along each axis
_LOCAL_WEIGHT = 0.3  # of each cell's own measurement, which teaches faster than the fitted flow alone
_MATCH_WEIGHT = 0.5  # of the cross-entropy of soft matches
_MATCHED_CELLS = slice(None, None, 3)  # a third of the cells teach as well as all, in less time
_MATCH_SHARPNESS = 2.5  # 1 / 2σ² of the true match, in cells


def flow_error(estimate: Estimate, true_flow: Tensor, mask: Tensor) -> Tensor:
    """log(1 + end-point error in input pixels), so that a few hopeless pairs don't drown the rest."""
    shape = estimate.flow.shape[2:]
    truth, weights = resize_flow(true_flow, shape), resize_field(mask, shape).clamp_min(0)
    cell_px = true_flow.shape[2] / shape[0]

    def error(flow: Tensor) -> Tensor:
        distance = ((flow - truth).square().sum(1, keepdim=True) * cell_px**2 + 1e-4).sqrt()
        return weighted_mean(distance.log1p(), weights).mean()

    total = error(estimate.flow)
    if estimate.local_flow is not None:
        total = total + _LOCAL_WEIGHT * error(estimate.local_flow)
    if estimate.match_scores is not None and estimate.start_flow is not None:
        grid = pixel_grid(shape, truth)
        wanted, offered = (grid + truth).flatten(2)[..., _MATCHED_CELLS], (grid + estimate.start_flow).flatten(2)
        closeness = 2 * wanted.mT @ offered - offered.square().sum(1, keepdim=True)
        target = (closeness * _MATCH_SHARPNESS).softmax(2)
        surprise = -(target * estimate.match_scores[:, _MATCHED_CELLS].log_softmax(2)).sum(2)
        total = total + _MATCH_WEIGHT * weighted_mean(surprise, weights.flatten(1)[:, _MATCHED_CELLS]).mean()
    return total


def affine_part(flow: Tensor, mask: Tensor) -> Tensor:
    """The affine flow that is nearest to `flow` over `mask`."""
    information = torch.cat([mask, 0 * mask, mask], 1) + 1e-3 * mask.new_tensor([1, 0, 1])[:, None, None]
    return fit_smooth_flow(flow, information, flow.new_tensor([[0, 0], [0, 1e6]]))


def smoothness_loss(flow: Tensor) -> Tensor:
    """Second differences, which leave an affine flow free."""
    return flow.diff(2, dim=2).square().mean() + flow.diff(2, dim=3).square().mean()


def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor, mask: Tensor, margin: float = 0.8) -> Tensor:
    gap = cosine(anchor, negative) - cosine(anchor, positive)
    return weighted_mean((gap + margin).relu(), mask).mean()


def cross_scale_loss(features: Sequence[Tensor]) -> Tensor:
    """1 − cos between neighbouring scales, over the channels that both have."""
    terms = []
    for fine, coarse in pairwise(features):
        width = min(fine.shape[1], coarse.shape[1])
        pooled = functional.adaptive_avg_pool2d(fine[:, :width], (coarse.shape[2], coarse.shape[3]))
        terms.append(1 - cosine(pooled, coarse[:, :width]).mean())
    return torch.stack(terms).mean()


def decorrelation_loss(shared: Tensor, private: Tensor) -> Tensor:
    """The mean of the squared covariances."""
    shared, private = (x.flatten(2) - x.mean((2, 3))[..., None] for x in (shared, private))
    return (shared @ private.mT / shared.shape[2]).square().mean()


def orthogonality_loss(basis: Tensor) -> Tensor:
    return (basis @ basis.mT - torch.eye(basis.shape[1], device=basis.device)).square().sum((1, 2)).mean()


def _thinned(x: Tensor) -> Tensor:
    stride = max(1, x.shape[2] // _FEATURE_CELLS)
    return x[..., stride // 2 :: stride, stride // 2 :: stride]


def _feature_losses(
    prediction: Prediction, true_flow: Tensor, mask: Tensor, pairs: slice, as_published: bool
) -> dict[str, Tensor]:
    fixed, moving = prediction.fixed.select(pairs), prediction.moving.select(pairs)
    true_flow, mask = true_flow[pairs], mask[pairs]
    anchors, positives, triplets, decorrelations = [], [], [], []
    for scale, features in enumerate(fixed.features):
        shape = features.shape[2:]
        points = _thinned(resize_flow(true_flow, shape) + pixel_grid(shape, true_flow))
        anchor, positive = _thinned(features), sample(moving.features[scale], points, padding="border")
        fixed_private = _thinned(fixed.private[scale])
        moving_private = sample(moving.private[scale], points, padding="border")
        weights = _thinned(resize_field(mask, shape)).clamp_min(0)
        anchors.append(anchor)
        positives.append(positive)
        triplets.append(triplet_loss(anchor, positive, moving_private, weights))
        decorrelations.append(decorrelation_loss(anchor, fixed_private) + decorrelation_loss(positive, moving_private))
        if as_published:
            triplets.append(triplet_loss(positive, anchor, fixed_private, weights))
            decorrelations[-1] = decorrelations[-1] * anchor.shape[1] * fixed_private.shape[1]
    pyramids = [anchors, positives] if as_published else [anchors]
    return {
        "triplet": torch.stack(triplets).mean(),
        "cross_scale": torch.stack([cross_scale_loss(pyramid) for pyramid in pyramids]).mean(),
        "decorrelation": torch.stack(decorrelations).mean(),
        "orthogonality": torch.stack([orthogonality_loss(basis) for basis in fixed.bases]).mean(),
    }


class HRNetLoss(nn.Module):
    """The weighted sum.

    Args:
        weights: replaces any of `CURRICULUM`'s rows.
        feature_pairs: takes the four losses on features from only this many pairs of a batch, which saves time.
        as_published: holds the rigid step to the affine part of the flow alone, takes the triplet and cross-scale
            losses from both images, and sums the squared covariances.
    """

    def __init__(
        self,
        weights: Mapping[str, Sequence[float]] | None = None,
        feature_pairs: int | None = None,
        as_published: bool = False,
    ) -> None:
        super().__init__()
        self.feature_pairs, self.as_published = slice(feature_pairs), as_published
        self.weights = {**CURRICULUM, **(weights or {})}

    def terms(self, prediction: Prediction, true_flow: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Each loss, unweighted. Without CDAP there are no private features, and so only the first three."""
        *finer, coarsest = prediction.estimates
        errors = [flow_error(estimate, true_flow, mask) for estimate in finer]
        terms = {
            "rigid": flow_error(coarsest, affine_part(true_flow, mask) if self.as_published else true_flow, mask),
            "non_rigid": (torch.stack(errors).mean() + errors[0]) / 2,
            "smoothness": smoothness_loss(finer[0].flow),
        }
        if not prediction.fixed.private:
            return terms
        return terms | _feature_losses(prediction, true_flow, mask, self.feature_pairs, self.as_published)

    def total(self, terms: Mapping[str, Tensor], progress: float) -> Tensor:
        stage = sum(progress >= end for end in STAGE_ENDS[:-1])
        return torch.stack([self.weights[name][stage] * term for name, term in terms.items()]).sum()

    def forward(self, prediction: Prediction, true_flow: Tensor, mask: Tensor, progress: float = 1.0) -> Tensor:
        """`mask` weights the fixed pixels, and `progress` is the share of training that is done."""
        return self.total(self.terms(prediction, true_flow, mask), progress)
