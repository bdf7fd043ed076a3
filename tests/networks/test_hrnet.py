import copy

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from monai.networks.blocks import Warp

from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.networks import build_network, read_architecture
from monai_hrnet.geometry.flows import length, pixel_grid
from monai_hrnet.losses.registration import CURRICULUM, HRNetLoss
from monai_hrnet.networks.cdap import ILDA
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.networks.warp import ComposeFlows, FlowWarp, HybridWarp, ResizeFlow
from monai_hrnet.training.muon import ConvMuon
from tests.support import ROOT

RGB = shipped_bundle("hrnet_rgb")


def configured(*overlays):
    torch.manual_seed(0)
    config = ConfigParser()
    config.read_config([RGB / "configs" / "train.yaml", *(ROOT / "configs" / overlay for overlay in overlays)])
    config["bundle_root"] = str(RGB)
    return config


def loss_of(network, batch=2, size=64):
    torch.manual_seed(0)
    image = torch.rand(batch, 2, size, size)
    return HRNetLoss()(network.predict(image), torch.randn(batch, 2, size, size), torch.ones(batch, 1, size, size))


def without_gradient(network):
    return [name for name, p in network.named_parameters() if not (p.grad.isfinite().all() and p.grad.any())]


def take_steps(network, optimizer, **options):
    """The last layers start at zero, so those before them get a gradient only from the second step on."""
    for _ in range(2):
        optimizer.step()
        optimizer.zero_grad()
        loss_of(network, **options).backward()


def test_the_paper_preset_has_the_papers_size_and_every_part_learns():
    config = configured("paper.yaml", "data/rgb_sar.yaml")
    network, optimizer = config.get_parsed_content("network_def"), config.get_parsed_content("optimizer")
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(128.1e6, rel=0.1)
    before = network.backbone.stages[0].enter.conv.weight.clone()
    take_steps(network, optimizer, batch=1, size=128)
    assert (network.backbone.stages[0].enter.conv.weight - before).abs().max().item() == pytest.approx(1e-4, rel=0.01)
    assert [name for name in without_gradient(network) if "excite" not in name] == []


@pytest.mark.parametrize(("name", "scales"), [("1_3", 4), ("1_5", 6)])
def test_the_papers_other_schedules_build(name, scales):
    with torch.device("meta"):
        assert (
            len(configured("paper.yaml", f"paper_schedule_{name}.yaml").get_parsed_content("network_def").hppm.heads)
            == scales
        )


@pytest.mark.parametrize("overlay", sorted(path.name for path in (ROOT / "configs" / "ablations").glob("*.yaml")))
def test_each_ablation_trains(overlay):
    network = configured(f"ablations/{overlay}").get_parsed_content("network_def")
    take_steps(network, ConvMuon(network))
    # Channel attention squeezes to one unit here, whose ReLU may start shut.
    assert [name for name in without_gradient(network) if "excite" not in name] == []
    assert network.eval()(torch.rand(1, 6, 64, 64)).shape == (1, 2, 64, 64)


@pytest.mark.parametrize("overlay", ["paper.yaml", "paper_narrow.yaml"])
def test_the_papers_overlays_take_the_losses_as_published(overlay):
    config = configured(overlay)
    prediction = build_network(read_architecture(RGB)).predict(torch.rand(2, 2, 64, 64))
    truth = torch.randn(2, 2, 64, 64), torch.ones(2, 1, 64, 64)
    ours, theirs = (
        loss.terms(prediction, *truth) for loss in (HRNetLoss(), config.get_parsed_content("train::objective::loss"))
    )
    assert {name for name in ours if ours[name] != theirs[name]} == {"rigid", "triplet", "cross_scale", "decorrelation"}


def test_a_small_copy_with_the_papers_heads_learns():
    torch.manual_seed(0)
    fives = {"widths": 12, "depths": 0, "feature_widths": 8, "hrb_widths": 12, "rssbs": 2, "frequencies": 0}
    lists = {name: [value] * 5 for name, value in fives.items()}
    network = HRNet(16, 1, strides=[2, 1, 2, 1, 2], heads=["flow"] * 4 + ["rigid"], states=2, **lists)

    def blobs(count):
        centre, shift = torch.rand(count, 2, 1, 1) + 7, torch.rand(count, 2, 1, 1) * 6 - 3
        fixed, moving = ((-length(pixel_grid((16, 16)) - at).square() / 12).exp() for at in (centre, centre + shift))
        return torch.cat([fixed, 1 - moving], 1), shift.expand(-1, -1, 16, 16)

    optimizer, steps = ConvMuon(network, 0.015), 120
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for step in range(steps):
        image, flow = blobs(16)
        optimizer.zero_grad()
        HRNetLoss()(network.predict(image), flow, torch.ones(16, 1, 16, 16), step / steps).backward()
        optimizer.step()
        schedule.step()
    image, flow = blobs(64)
    assert length(network(image) - flow).mean() < 0.5 * length(flow).mean()


def test_every_shipped_part_feeds_the_output():
    bundle = shipped_bundle("hrnet_pet_mri")
    network = build_network(read_architecture(bundle), bundle / "models" / "model.pt").eval()
    image = torch.rand(1, 2, 128, 128, generator=torch.Generator().manual_seed(0))
    flow = network(image)
    for name in (
        "backbone.stages.0.enter.norms.1.bias",
        "cdap.gamma",
        "cdap.dss.0.generate.2.weight",
        "hppm.blocks.3.2.scan.a_log",
    ):
        changed = copy.deepcopy(network)
        changed.get_parameter(name).data += torch.randn_like(changed.get_parameter(name))
        assert (changed(image) - flow).abs().max() > 1e-4, name
    torch.testing.assert_close(network.fold_norms()(image), flow, atol=0.02, rtol=0)


def test_ilda_replicates_the_boundary_scales():
    torch.manual_seed(0)
    ilda, descriptors = ILDA([3] * 5, 4), list(torch.randn(5, 1, 3))
    query, key, value = torch.cat([ilda.project[n](descriptors[n]) for n in (0, 0, 1)]).chunk(3, 1)
    wanted = ilda.gate[0]((key @ query[0] / 2).softmax(0) @ value).sigmoid()
    torch.testing.assert_close(ilda(descriptors)[0][0], wanted)
    assert ilda.neighbours[-1].tolist() == [3, 4, 4]


@pytest.mark.parametrize(("progress", "weight"), [(0.05, 6), (0.1, 10), (0.59, 10), (0.6, 12)])
def test_the_curriculum_weights_seven_losses(progress, weight):
    prediction = build_network(read_architecture(RGB)).predict(torch.rand(2, 2, 64, 64))
    truth = torch.ones(2, 2, 64, 64), torch.ones(2, 1, 64, 64)
    loss = HRNetLoss({name: (0, 0, 0) for name in CURRICULUM if name != "non_rigid"})
    terms = loss.terms(prediction, *truth)
    assert len(terms) == 7
    torch.testing.assert_close(loss(prediction, *truth, progress), weight * terms["non_rigid"])


@pytest.mark.parametrize("shape", [(9, 12), (6, 7, 8)])
@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_our_warp_is_monais(shape, padding):
    torch.manual_seed(0)
    image, flow = torch.rand(2, 3, *shape), 2 * torch.randn(2, len(shape), *shape)
    torch.testing.assert_close(FlowWarp(padding_mode=padding)(image, flow), Warp(padding_mode=padding)(image, flow))


def test_a_hybrid_warp_adds_its_matrix_and_its_flow():
    image, matrix = torch.rand(1, 1, 8, 8), torch.tensor([[[1.0, 0, 2], [0, 1, 0]]])
    moved = HybridWarp()(image, matrix, torch.ones(1, 2, 8, 8))
    np.testing.assert_allclose(moved[..., :5, :7], image[..., 3:, 1:], atol=1e-5)


def test_flow_blocks_compose_and_rescale():
    ones = torch.ones(1, 2, 4, 4)
    torch.testing.assert_close(
        ResizeFlow((8, 12))(ComposeFlows()(ones, 2 * ones))[0, :, 3, 3], torch.tensor([6.0, 9.0])
    )
