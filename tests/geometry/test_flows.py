import numpy as np
import pytest
import torch

from monai_hrnet.geometry.flows import affine_flow, compose, jacobian_determinant, pixel_grid, resize_flow, sample, warp
from monai_hrnet.geometry.misalignment import PROTOCOLS, draw_misalignment
from monai_hrnet.geometry.smooth_fit import _solve_by_products, fit_smooth_flow, solve_positive_definite


def test_a_flow_pulls_in_array_order():
    image = torch.arange(20.0).view(1, 1, 4, 5)
    flow = torch.tensor([1.0, 2.0]).view(1, 2, 1, 1).expand(1, 2, 4, 5)
    assert warp(image, flow)[0, 0, 0, 0].item() == pytest.approx(image[0, 0, 1, 2].item(), abs=1e-4)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(3))
def test_a_misalignment_is_undone_by_its_flow(protocol, seed):
    drawn = draw_misalignment(np.random.RandomState(seed), PROTOCOLS[protocol], (256, 256))
    there_and_back = warp(drawn.source, drawn.flow)
    assert (there_and_back - pixel_grid((256, 256)))[..., 80:176, 80:176].abs().max() < 0.05


def test_resizing_keeps_an_affine_flow_affine_to_the_edge():
    def centred(size):
        linear = torch.tensor([[1.1, 0.2], [-0.1, 0.9]])
        centre = torch.full((2, 1), (size - 1) / 2)
        return affine_flow(torch.cat([linear, centre - linear @ centre + size / 8], 1)[None], (size, size))

    torch.testing.assert_close(resize_flow(centred(8), (32, 32)), centred(32))


def test_composing_is_warping_twice():
    first, second = (draw_misalignment(np.random.RandomState(n), PROTOCOLS["hybrid"], (64, 64)).flow for n in (0, 1))
    ramp = pixel_grid((64, 64))
    difference = warp(warp(ramp, first), second) - warp(ramp, compose(first, second))
    assert difference[..., 20:44, 20:44].abs().max() < 1e-3


@pytest.mark.parametrize("axes", [2, 3])
def test_the_jacobian_of_an_affine_flow_is_its_determinant(axes):
    matrix = torch.randn(1, axes, axes + 1, generator=torch.Generator().manual_seed(axes))
    determinant = jacobian_determinant(affine_flow(matrix, (5,) * axes))
    assert (determinant - matrix[0, :, :axes].det()).abs().max() < 1e-4


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="bilinear"):
        sample(torch.zeros(1, 1, 2, 2), pixel_grid((2, 2)), mode="cubic")


def test_a_smooth_fit_ignores_what_it_is_told_is_unknown():
    truth = affine_flow(torch.tensor([[[1.05, 0.1, -1], [0, 0.9, 2]]]), (16, 16))
    noisy, information = truth.clone(), torch.tensor([1.0, 0, 1]).view(1, 3, 1, 1).repeat(1, 1, 16, 16)
    noisy[:, 0, :8] += 50
    information[:, 0, :8] = 0
    torch.testing.assert_close(fit_smooth_flow(noisy, information, torch.zeros(2, 2)), truth, atol=0.02, rtol=0)


def test_both_solvers_match_torch_in_value_and_gradient():
    torch.manual_seed(0)
    root, vector = torch.randn(2, 30, 30, dtype=torch.float64, requires_grad=True), torch.randn(2, 30, 1).double()
    outcomes = []
    for solve in (torch.linalg.solve, solve_positive_definite, _solve_by_products):
        solution = solve(root @ root.mT + 0.01 * torch.eye(30), vector)
        outcomes.append((solution, torch.autograd.grad(solution.sum(), root)))
    torch.testing.assert_close(outcomes[1], outcomes[0])
    torch.testing.assert_close(outcomes[2], outcomes[0])
