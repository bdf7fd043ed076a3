import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, LoadImaged

from monai_hrnet import SuspectResultWarning
from monai_hrnet.engines.inference import SliceWiseInferer
from monai_hrnet.metrics import CrossCorrelationMetric, EndPointErrorMetric, FoldingMetric, WarpedErrorMetric
from monai_hrnet.networks.warp import FlowWarp
from monai_hrnet.transforms import NormalisePaird, RandHybridMisalignd, RandSimulatePETd, RegisterPair, RegisterPaird


def test_a_pipeline_is_seeded_and_its_flow_is_true(slices):
    item = {"fixed": slices[0][0][None].copy(), "moving": torch.from_numpy(slices[0][1][None].copy())}
    pipeline = Compose([RandHybridMisalignd(), NormalisePaird()])
    first, again, other = (pipeline.set_random_state(seed)(item) for seed in (1, 1, 2))
    torch.testing.assert_close(first["flow"], again["flow"])
    assert EndPointErrorMetric()(first["flow"][None], other["flow"][None]) > 3
    assert (
        CrossCorrelationMetric()(FlowWarp()(first["moving"][None], first["flow"][None]), item["moving"][None].float())
        > 0.998
    )
    assert first["image"].shape == (2, 256, 256)
    assert 1 <= first["image"].max() <= 1.5


def test_simulated_pet_is_aligned_with_its_labels():
    labels = torch.zeros(1, 60, 60, 60)
    labels[0, 10:30, 20:40, 20:40] = 3
    pet = RandSimulatePETd().set_random_state(0)(
        {"label": MetaTensor(labels, affine=torch.diag(torch.tensor([-1.0, 1, 1, 1])))}
    )["moving"]
    centre = np.argwhere(pet.array[0] > pet.array.max() / 3).mean(0)
    np.testing.assert_allclose((pet.affine.numpy() @ [*centre, 1])[:3], (-19.5, 29.5, 29.5), atol=0.7)


def test_registration_in_a_pipeline_is_the_apis(scene, result):
    keys = {"fixed": scene.mri_path, "moving": scene.pet_path, "copy": scene.pet_path}
    item = Compose([LoadImaged(list(keys), ensure_channel_first=True), RegisterPaird(also_keys=["copy"])])(keys)
    assert item["verdict"] == "good"
    for image in (item["registered"], item["copy"], SliceWiseInferer()((item["fixed"], item["moving"])).registered):
        np.testing.assert_allclose(image, result.registered, atol=1e-3)


def test_the_transform_says_when_a_result_is_suspect(slices):
    with pytest.warns(SuspectResultWarning):
        assert (
            RegisterPair()([MetaTensor(picture[None].copy()) for picture in (slices[0][0], slices[4][1])]).meta[
                "verdict"
            ]
            == "suspect"
        )


def test_metrics_accumulate_known_values():
    zero, mask = torch.zeros(1, 2, 4, 4), torch.zeros(1, 1, 4, 4)
    flow = zero + torch.tensor([3.0, 4]).view(1, 2, 1, 1)
    flow[..., 0], mask[..., 1:] = 100, 1
    error = EndPointErrorMetric()
    error(flow, zero, mask=mask)
    error(zero, zero)
    assert error.aggregate().item() == 2.5
    assert WarpedErrorMetric()(zero + 9, zero, moving=torch.full((1, 1, 4, 4), 7.0)).item() == pytest.approx(7)
    assert CrossCorrelationMetric()(mask, 5 - 2 * mask).item() == pytest.approx(-1)
    assert FoldingMetric()(flow).item() == 0.5
