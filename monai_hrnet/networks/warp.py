"""Warp blocks. Their names differ from MONAI's, whose config lookup would otherwise find ours."""

from collections.abc import Sequence

from torch import Tensor, nn

from monai_hrnet.errors import check_choice
from monai_hrnet.geometry.flows import MODES, affine_flow, compose, resize_flow, warp


class FlowWarp(nn.Module):
    """warped(x) = image(x + flow(x)) in 2D or 3D. It gives what MONAI's `Warp` does, and refuses an unknown mode."""

    def __init__(self, mode: str = "bilinear", padding_mode: str = "border") -> None:
        super().__init__()
        self.mode = check_choice("interpolation", mode, MODES)
        self.padding_mode = check_choice("padding", padding_mode, ("zeros", "border", "reflection"))

    def forward(self, image: Tensor, flow: Tensor) -> Tensor:
        return warp(image, flow, self.mode, self.padding_mode)


class HybridWarp(FlowWarp):
    """Warps by a (batch, axes, axes + 1) matrix plus a flow, with one interpolation."""

    def forward(self, image: Tensor, matrix: Tensor, flow: Tensor | None = None) -> Tensor:  # type: ignore[override]
        linear = affine_flow(matrix, image.shape[2:] if flow is None else flow.shape[2:])
        return super().forward(image, linear if flow is None else linear + flow)


class ComposeFlows(nn.Module):
    """The one flow that warps as `first` and then `second` do."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return compose(first, second)


class ResizeFlow(nn.Module):
    """Resizes a 2D flow, and scales its vectors to match."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape = tuple(shape)

    def forward(self, flow: Tensor) -> Tensor:
        return resize_flow(flow, self.shape)
