from copy import deepcopy

import numpy as np
import pytest
import torch

import monai_hrnet
from monai_hrnet.bundles.models import load_fusion_network
from monai_hrnet.networks.cddfuse import CDDFuse
from tests.support import read_rows


def test_the_full_width_has_the_published_size():
    assert sum(p.numel() for p in CDDFuse().parameters()) == 1_188_272


def test_bfloat16_changes_even_white_noise_by_under_a_grey_level_on_average():
    network = load_fusion_network(device="cpu")
    image = torch.rand(2, 2, 24, 32, generator=torch.Generator().manual_seed(0))
    exact, rounded = network(image), deepcopy(network).bfloat16()(image.bfloat16())
    assert exact.std() > 20 / 255
    assert (exact - rounded).abs().mean() < 1 / 255


@pytest.fixture
def published(data):
    checkpoint = {}
    for number, row in enumerate(read_rows(data / "reference" / "cddfuse_checkpoint_layout.csv")):
        shape = tuple(map(int, row["shape"].split("x")))
        values = np.random.RandomState(number).uniform(-1, 1, shape)
        values *= 0.7 * np.sqrt(3 / (values.size / shape[0])) if len(shape) == 4 else 1
        checkpoint.setdefault(row["part"], {})[row["key"]] = torch.from_numpy(values).float()
    return checkpoint


def test_a_published_checkpoint_gives_the_published_output(data, published, tmp_path):
    torch.save(published, tmp_path / "published.pth")
    network = load_fusion_network(tmp_path / "published.pth", device="cpu")
    image = np.concatenate([np.random.RandomState(seed).uniform(0, 1, (1, 1, 12, 16)) for seed in (1000, 1001)], 1)
    wanted = np.loadtxt(data / "reference" / "cddfuse_output.csv", delimiter=",")
    np.testing.assert_allclose(network(torch.from_numpy(image).float())[0, 0], wanted, atol=2e-6, rtol=0)
    fused = monai_hrnet.fuse(*image[0], weights=tmp_path / "published.pth")
    assert (fused.min(), fused.max()) == (0, 255)


def test_a_checkpoint_with_a_tensor_missing_is_refused(published, tmp_path):
    published["DIDF_Decoder"].popitem()
    torch.save(published, tmp_path / "short.pth")
    with pytest.raises(monai_hrnet.InputError, match=r"short\.pth.*Missing"):
        load_fusion_network(tmp_path / "short.pth")
