"""SS2D, the RSSB and the losses, against plain versions written from the method and against known values."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from monai_hrnet.fusion.scores import score_picture
from monai_hrnet.geometry.flows import pixel_grid
from monai_hrnet.losses import registration as losses
from monai_hrnet.losses.fusion import FusionLoss, decomposition_loss, information_kept, structure_kept
from monai_hrnet.networks.heads import Estimate
from monai_hrnet.networks.rssb import ResidualStateSpaceBlock, SelectiveScan2d


def plain_ss2d(block, x):
    """One (h, w, channels) picture, one pixel at a time."""
    height, width, _ = x.shape
    u, gate = (x @ block.expand.weight.T).chunk(2, -1)
    u = functional.silu(block.local(u.permute(2, 0, 1))).permute(1, 2, 0)
    by_rows = [(row, column) for row in range(height) for column in range(width)]
    by_columns = [(row, column) for column in range(width) for row in range(height)]
    total = torch.zeros_like(u)
    for way, order in enumerate([by_rows, by_columns, by_rows[::-1], by_columns[::-1]]):
        h, a = 0, -block.a_log[way].exp()
        for pixel in order:
            low_rank, b, c = (u[pixel] @ block.select[way]).split(block.splits)
            delta = functional.softplus(low_rank @ block.step_weight[way] + block.step_bias[way, 0])
            h = (delta * a).exp() * h + delta * b[:, None] * u[pixel]
            total[pixel] += c @ h + block.skip[way] * u[pixel]
    return (block.norm(total) * functional.silu(gate)) @ block.reduce.weight.T


def shaken(block):
    """Start values of 0 and 1 would hide a term that is missing."""
    torch.manual_seed(0)
    for parameter in block.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return block.requires_grad_(False)


def test_ss2d_scans_four_ways():
    block, x = shaken(SelectiveScan2d(6, states=3)), torch.randn(1, 4, 5, 6)
    block.step_bias += 4  # steps long enough for the state to matter
    torch.testing.assert_close(block(x)[0], plain_ss2d(block, x[0]), atol=1e-4, rtol=1e-4)


def test_ss2d_starts_as_mambair_does():
    block = SelectiveScan2d(32)
    assert block.splits == [2, 16, 16]
    torch.testing.assert_close(block.a_log[2, :, 5].exp(), torch.arange(1.0, 17))
    steps = functional.softplus(block.step_bias)
    assert 0.000999 < steps.min() < 0.002 < 0.05 < steps.max() < 0.1001


def test_the_rssb_adds_its_two_branches_to_scaled_skips():
    block, x = shaken(ResidualStateSpaceBlock(6, states=3)), torch.randn(4, 5, 6)
    y = block.scan_skip * x + plain_ss2d(block.scan, block.scan_norm(x))
    (first, _, second), (squeeze, _, excite) = block.attention.body, block.attention.excite
    body = second(functional.gelu(first(block.attention_norm(y).permute(2, 0, 1)))).permute(1, 2, 0)
    wanted = block.attention_skip * y + body * excite(squeeze(body.mean((0, 1))).relu()).sigmoid()
    torch.testing.assert_close(block(x.permute(2, 0, 1)[None])[0].permute(1, 2, 0), wanted, atol=1e-4, rtol=1e-4)


def field(*vector, side=4):
    return torch.tensor(vector, dtype=torch.float32).view(1, -1, 1, 1).expand(1, -1, side, side)


def test_the_flow_error_is_in_input_pixels_and_masked():
    flow, mask = field(0.75, 1.0).clone(), torch.ones(1, 1, 16, 16)
    flow[..., 0], mask[..., :4] = 99, 0
    error = losses.flow_error(Estimate(flow, flow[:, :1]), field(0, 0, side=16), mask)
    assert error.item() == pytest.approx(math.log(1 + 5), abs=1e-3)


def test_smoothness_leaves_an_affine_flow_free():
    grid = pixel_grid((6, 6))
    assert losses.smoothness_loss(3 * grid.flip(1) - grid + 2) == 0
    # Each channel curves by 2 along its own axis alone.
    assert losses.smoothness_loss(grid.square()).item() == pytest.approx(4)


def test_the_feature_losses_have_known_values():
    across, along, mask = field(0, 1), field(1, 0), field(1)
    assert losses.triplet_loss(along, along, across, mask) == 0
    assert losses.triplet_loss(along, across, along, mask).item() == pytest.approx(1.8)
    assert losses.cross_scale_loss([field(1, 1, 5, side=8), along]).item() == pytest.approx(1 - 0.5**0.5)
    stripes = torch.tensor([1.0, -1]).repeat(1, 1, 4, 2)
    assert losses.decorrelation_loss(2 * stripes + 7, 3 * stripes).item() == pytest.approx(36)
    assert losses.decorrelation_loss(stripes, stripes.mT) == 0
    assert losses.orthogonality_loss(torch.tensor([[[0.0, 2], [1, 0]]])).item() == pytest.approx(9)


def test_the_fusion_losses_have_known_values():
    stripes = torch.tensor([1.0, -1]).repeat(1, 1, 4, 2)
    assert decomposition_loss((stripes, stripes), (-stripes, stripes)).item() == pytest.approx(1 / 0.01, rel=1e-2)
    assert decomposition_loss((stripes, stripes), (stripes, stripes.mT)).item() == pytest.approx(0, abs=1e-6)
    sources = torch.cat([torch.rand(1, 1, 16, 16), torch.zeros(1, 1, 16, 16)], 1)
    assert FusionLoss()(sources[:, :1], sources).item() == pytest.approx(0, abs=1e-6)
    assert FusionLoss()(sources[:, 1:], sources).item() > sources[:, 0].mean()


def test_the_stand_ins_for_vif_and_ssim_follow_the_scores(slices):
    mri, pet = (picture[48:-48, 48:-48] for picture in slices[0])
    sources = torch.from_numpy(np.stack([mri, pet]))[None].float()
    for fused in (np.maximum(mri, pet), mri // 2 + pet // 2, mri):
        scores, levels = score_picture(fused, mri, pet), torch.from_numpy(fused.copy())[None, None].float()
        assert information_kept(levels, sources).item() == pytest.approx(scores["VIF"], abs=0.06)
        assert structure_kept(levels, sources).item() == pytest.approx(scores["SSIM"], abs=0.08)


def test_the_affine_part_of_a_flow_leaves_out_its_waves():
    grid = pixel_grid((32, 32))
    affine, waves = 0.1 * grid.flip(1) - 2, torch.cos(2 * torch.pi * (grid + 0.5) / 32)
    torch.testing.assert_close(losses.affine_part(affine + waves, torch.ones(1, 1, 32, 32)), affine, atol=0.01, rtol=0)
