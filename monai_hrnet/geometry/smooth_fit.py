"""Fits an affine or a smooth flow to noisy local displacements, differentiably."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


@lru_cache(maxsize=64)
def _basis(size: int, frequencies: int) -> tuple[np.ndarray, np.ndarray]:
    """A constant, a ramp and cosines, as (functions, size), and their pairwise products."""
    position = (np.arange(size) + 0.5) / size
    waves = [np.cos(np.pi * k * position) for k in range(1, frequencies + 1)]
    functions = np.array([np.ones(size), 2 * position - 1, *waves], np.float32)
    return functions, (functions[:, None] * functions).reshape(-1, size) / size


def solve_positive_definite(matrix: Tensor, vector: Tensor) -> Tensor:
    """x with matrix @ x = vector, for (batch, n, n) and (batch, n, 1)."""
    if torch.compiler.is_exporting() or torch.jit.is_tracing():
        return _solve_by_products(matrix.double(), vector.double()).to(vector.dtype)
    # Not LU: batched, it corrupts its pivots on several threads in some builds of MKL.
    factor = torch.linalg.cholesky_ex(matrix.detach())[0]
    solution = torch.cholesky_solve(vector.detach(), factor)
    if not torch.is_grad_enabled():
        return solution
    # One step of refinement has the solve's gradient, without differentiating the factorisation.
    return solution + torch.cholesky_solve(vector - matrix @ solution, factor)


def _solve_by_products(matrix: Tensor, vector: Tensor) -> Tensor:
    """ONNX has no solver. Newton-Schulz iteration needs only products, and doubles its digits at each step."""
    scale = torch.diagonal(matrix, dim1=1, dim2=2).rsqrt()[..., None]
    matrix = matrix * scale * scale.mT
    inverse = torch.eye(matrix.shape[1], dtype=matrix.dtype, device=matrix.device) / matrix.shape[1]
    for _ in range(34):
        inverse = 2 * inverse - inverse @ matrix @ inverse
    return scale * (inverse @ (scale * vector))


def fit_smooth_flow(target: Tensor, information: Tensor, stiffness: Tensor) -> Tensor:
    """The most probable flow, given a displacement and its inverse covariance at each cell.

    Args:
        target: (batch, 2, h, w) displacements.
        information: (batch, 3, h, w), the row-row, row-column and column-column terms.
        stiffness: (k, k) prior precision of each product of two basis functions; k is 2 + the number of cosines.
    """
    batch, _, height, width = target.shape
    k = stiffness.shape[0]
    rows, row_pairs = (torch.from_numpy(part).to(target) for part in _basis(int(height), int(k) - 2))
    columns, column_pairs = (torch.from_numpy(part).to(target) for part in _basis(int(width), int(k) - 2))
    blocks = (row_pairs @ (information @ column_pairs.T)).view(batch, 3, k, k, k, k).transpose(3, 4)
    upper, mixed, lower = blocks.reshape(batch, 3, k * k, k * k).unbind(1)
    normal = torch.cat([torch.cat([upper, mixed], 2), torch.cat([mixed, lower], 2)], 1)
    pull = information[:, :2] * target[:, :1] + information[:, 1:] * target[:, 1:]
    right = (rows @ (pull @ columns.T)).reshape(batch, -1, 1) / (height * width)
    ridge = 1e-5 * (upper[:, :1, :1] + lower[:, :1, :1]).detach() + 1e-6
    normal = torch.addcmul(normal, stiffness.flatten().repeat(2) + ridge, torch.eye(2 * k * k, device=target.device))
    coefficients = solve_positive_definite(normal, right)
    return rows.T @ coefficients.view(batch, 2, k, k) @ columns
