"""The optimiser. On a budget of processor time, orthogonalised updates learn in far fewer steps than Adam's."""

from typing import Any

import torch
from torch import Tensor, nn


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Pushes every singular value towards 1, by five quintic Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class ConvMuon(torch.optim.Optimizer):
    """Muon for convolutions and linear layers, and Adam for the rest. PyTorch's own takes no 4D weights."""

    def __init__(self, network: nn.Module, lr: float = 4e-3, weight_decay: float = 0.03) -> None:
        layers = [module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
        matrices = [layer.weight for layer in layers if min(layer.weight.flatten(1).shape) >= 8]
        rest = [parameter for parameter in network.parameters() if all(parameter is not matrix for matrix in matrices)]
        groups = [{"params": matrices, "orthogonal": True}, {"params": rest, "orthogonal": False}]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(mean=torch.zeros_like(gradient), steps=0)
                state["steps"] += 1
                state["mean"].lerp_(gradient, 0.1)
                if group["orthogonal"]:
                    update = _orthogonalised(gradient.lerp(state["mean"], 0.9).flatten(1))
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(update.reshape(parameter.shape), alpha=0.2 * max(update.shape) ** 0.5 * group["lr"])
                else:
                    square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.01)
                    rate = group["lr"] * (1 - 0.99 ** state["steps"]) ** 0.5 / (1 - 0.9 ** state["steps"])
                    parameter.addcdiv_(state["mean"], square.sqrt() + 1e-10, value=-rate)
