"""Interchangeable heads. Each turns one scale's features and the flow so far into a better flow.

`rigid` and `flow` are the paper's, and regress it. `matched` and `solved` measure a displacement and its certainty
at each cell, and fit one affine or smooth flow to all of them; they learn from far less training.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from monai_hrnet.errors import UsageError
from monai_hrnet.geometry.flows import pixel_grid, small_gradients, unit_length
from monai_hrnet.geometry.smooth_fit import fit_smooth_flow


@dataclass
class Estimate:
    """What one scale found, on its own grid and in its own cells."""

    flow: Tensor
    confidence: Tensor
    local_flow: Tensor | None = None  # each cell's own measurement, before the fit
    match_scores: Tensor | None = None  # (batch, cells, cells) logits, against the moving features warped by...
    start_flow: Tensor | None = None  # ...this flow


def _zeroed(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class RigidHead(nn.Module):
    """A global average and two linear layers give six affine parameters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.regress = nn.Sequential(nn.Linear(width, width), nn.GELU(), _zeroed(nn.Linear(width, 6)))

    def forward(self, fused: Tensor, fixed: Tensor, warped: Tensor, flow: Tensor) -> Estimate:
        half = flow.new_tensor(flow.shape[2:])[:, None] / 2
        centred = pixel_grid(flow.shape[2:], flow).flatten(2) + 0.5 - half
        parameters = self.regress(fused.mean((2, 3))).view(-1, 2, 3)
        step = parameters[..., :2] @ centred + parameters[..., 2:] * half
        return Estimate(flow + step.view_as(flow), torch.ones_like(flow[:, :1]))


class FlowHead(nn.Module):
    """A convolution gives the flow's increment."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.regress = _zeroed(nn.Conv2d(width, 2, 3, padding=1))

    def forward(self, fused: Tensor, fixed: Tensor, warped: Tensor, flow: Tensor) -> Estimate:
        return Estimate(flow + self.regress(fused), torch.ones_like(flow[:, :1]))


class _FittedHead(nn.Module):
    """The HRB supplies each cell's confidence and a correction to its measurement."""

    def __init__(self, width: int, frequencies: int) -> None:
        super().__init__()
        self.judge = _zeroed(nn.Linear(width, 3))
        order = torch.cat([torch.zeros(2), torch.arange(1.0, frequencies + 1)])
        self.log_stiffness = nn.Parameter(-5 + 0.03 * (order[:, None] ** 2 + order**2))
        # The affine terms are free. With no cosines, the one other term is held at zero.
        scale = torch.full_like(self.log_stiffness, 1.0 if frequencies else 1e6)
        scale[0, 0] = scale[0, 1] = scale[1, 0] = 0
        self.stiffness_scale: Tensor
        self.register_buffer("stiffness_scale", scale, persistent=False)

    def measure(self, fixed: Tensor, warped: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Each cell's step to its counterpart in `warped`, its inverse covariance's three terms, and any scores."""
        raise NotImplementedError

    def forward(self, fused: Tensor, fixed: Tensor, warped: Tensor, flow: Tensor) -> Estimate:
        judged = self.judge(fused.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).contiguous()
        logit, correction = judged.split([1, 2], 1)
        step, information, scores = self.measure(fixed, warped)
        down, across = (step + 0.25 * correction).chunk(2, 1)
        # The step was measured after warping, so the warp's own slope carries it to the moving image.
        flow_down, flow_across = small_gradients(flow)
        local_flow = flow + torch.cat([down, across], 1) + flow_down * down + flow_across * across
        information = information * logit.sigmoid()
        stiffness = self.log_stiffness.exp() * self.stiffness_scale
        fitted = fit_smooth_flow(local_flow, information, stiffness)
        return Estimate(fitted, information[:, :1] + information[:, 2:], local_flow, scores, flow)


class SolvedHead(_FittedHead):
    """One damped Gauss-Newton step on the feature difference: exact, within about a cell."""

    def __init__(self, width: int, frequencies: int) -> None:
        super().__init__(width, frequencies)
        self.log_damping = nn.Parameter(torch.tensor(-4.0))

    def measure(self, fixed: Tensor, warped: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        down, across = small_gradients((fixed + warped) / 2)
        residual = fixed - warped
        pairs = [
            (down, down),
            (down, across),
            (across, across),
            (down, residual),
            (across, residual),
            (residual, residual),
        ]
        dd, da, aa, dr, ar, rr = ((first * second).sum(1, keepdim=True) for first, second in pairs)
        damping = self.log_damping.exp() + 1e-3 * (dd + aa)
        dd, aa = dd + damping, aa + damping
        step = torch.cat([aa * dr - da * ar, dd * ar - da * dr], 1) / (dd * aa - da * da)
        return step, torch.cat([dd, da, aa], 1) / (1 + rr), None


class MatchedHead(_FittedHead):
    """Soft matches between all cells: reaches far, and suits coarse scales only."""

    def __init__(self, width: int, frequencies: int) -> None:
        super().__init__(width, frequencies)
        self.log_sharpness = nn.Parameter(torch.tensor(2.3))
        self.log_locality = nn.Parameter(torch.tensor(-2.0))

    def measure(self, fixed: Tensor, warped: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        height, width = fixed.shape[2:]
        cells = pixel_grid((height, width), fixed).flatten(2) - fixed.new_tensor([[height / 2], [width / 2]])
        y, x = cells.chunk(2, 1)
        distance = (y.mT - y).square() + (x.mT - x).square()
        query, key = (unit_length(part.flatten(2)) for part in (fixed, warped))
        scores = torch.baddbmm(
            (-self.log_locality.exp() * distance).clamp_min(-30), query.mT * self.log_sharpness.exp(), key
        )
        moments = torch.cat([y, x, y * y, y * x, x * x], 1) @ scores.softmax(2).mT
        mean_y, mean_x, yy, yx, xx = moments.chunk(5, 1)
        yy, yx, xx = yy - mean_y * mean_y + 0.1, yx - mean_y * mean_x, xx - mean_x * mean_x + 0.1
        information = torch.cat([xx, -yx, yy], 1) / (yy * xx - yx * yx)
        step = moments[:, :2] - cells
        return step.unflatten(2, (height, width)), information.unflatten(2, (height, width)), scores


def build_head(kind: str, width: int, frequencies: int) -> nn.Module:
    """`frequencies` is the number of cosines along each axis of a fitted flow; 0 makes it affine."""
    if kind in ("rigid", "flow"):
        return RigidHead(width) if kind == "rigid" else FlowHead(width)
    if kind in ("matched", "solved"):
        return MatchedHead(width, frequencies) if kind == "matched" else SolvedHead(width, frequencies)
    raise UsageError(f"Unknown head {kind!r}; choose from rigid, flow, matched, solved.")
