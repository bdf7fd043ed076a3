import shutil

import numpy as np
import pytest
import torch
from monai.data import DataLoader, Dataset, MetaTensor
from monai.transforms import Compose, Invertd, LoadImaged, SaveImaged

from monai_hrnet import SuspectResultWarning
from monai_hrnet.engines.inference import SliceWiseInferer
from monai_hrnet.metrics import CrossCorrelationMetric, EndPointErrorMetric, FoldingMetric, WarpedErrorMetric
from monai_hrnet.networks.warp import FlowWarp
from monai_hrnet.transforms import NormalisePaird, RandHybridMisalignd, RandSimulatePETd, RegisterPair, RegisterPaird
from tests.support import ball, nifti


def test_a_pipeline_is_seeded_and_its_flow_is_true(slices):
    item = {"fixed": slices[0][0][None].copy(), "moving": torch.from_numpy(slices[0][1][None].copy())}
    pipeline = Compose([RandHybridMisalignd(), NormalisePaird()])
    first, again, other = (pipeline.set_random_state(seed)(item) for seed in (1, 1, 2))
    torch.testing.assert_close(first["flow"], again["flow"])
    assert EndPointErrorMetric()(first["flow"][None], other["flow"][None]) > 3
    assert (
        CrossCorrelationMetric()(FlowWarp()(first["moving"][None], first["flow"][None]), item["moving"][None].float())
        > 0.997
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


def test_workers_save_each_subject_under_its_own_name_and_items_batch(slice_folder, tmp_path):
    items = [
        {
            "fixed": slice_folder / "fixed/0.png",
            "moving": shutil.copy(slice_folder / "moving/0.png", tmp_path / f"s{n}.png"),
        }
        for n in range(4)
    ]
    save = SaveImaged("registered", output_dir=tmp_path / "out", output_postfix="", separate_folder=False)
    pipeline = Compose([LoadImaged(["fixed", "moving"], ensure_channel_first=True), RegisterPaird(), save])
    batches = list(DataLoader(Dataset(items, pipeline), batch_size=2, num_workers=2))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"s{n}.nii.gz" for n in range(4)]
    assert batches[0]["quality"]["verdict"] == ["good", "good"]
    assert (batches[0]["transform"].shape, batches[0]["displacement"].shape) == ((2, 4, 4), (2, 3, 256, 256, 1))


def test_carried_labels_are_safe_and_registration_inverts(scene, result, tmp_path):
    labels = 17 * ball(scene.pet, scene.truth[:3, 3], 30) + 36 * ball(scene.pet, scene.truth[:3, 3] + 20, 12)
    nifti(labels.astype(np.float32), scene.pet.affine).to_filename(tmp_path / "labels.nii")
    keys = {
        "fixed": scene.mri_path,
        "moving": scene.pet_path,
        "a": tmp_path / "labels.nii",
        "b": tmp_path / "labels.nii",
    }
    register = RegisterPaird(also_keys=["a", "b", "absent"], mode=[None, "bilinear", None], allow_missing_keys=True)
    pipeline = Compose([LoadImaged(list(keys), ensure_channel_first=True), register])
    item = pipeline(keys)
    assert set(item["a"].unique().tolist()) == set(np.unique(labels))
    assert len(item["b"].unique()) > 100
    np.testing.assert_allclose(item["transform"], result.mapping.matrix, atol=1e-3)
    assert item["quality"]["expected_error"] == pytest.approx(result.quality.expected_error_mm, abs=0.02)

    back = Invertd(["pred", "registered"], pipeline, "registered", nearest_interp=[True, False])(
        item | {"pred": item["a"]}
    )
    np.testing.assert_allclose(back["pred"].affine, scene.pet.affine, atol=1e-4)
    assert set(back["pred"].unique().tolist()) == set(np.unique(labels))
    assert (back["pred"][0].numpy() == labels)[labels > 0].mean() > 0.95
    assert np.corrcoef(back["registered"][0].numpy()[labels > 0], item["moving"][0].numpy()[labels > 0])[0, 1] > 0.99


def test_missing_keys_are_an_error_unless_allowed():
    for kind in (RegisterPaird, NormalisePaird, RandHybridMisalignd, RandSimulatePETd):
        assert kind(allow_missing_keys=True)({"other": 1}) == {"other": 1}
        with pytest.raises(KeyError):
            kind()({"other": 1})


def test_misalignment_keeps_labels_and_inverts(slices):
    pet = MetaTensor(slices[0][1][None].astype(np.float32))
    pipeline = Compose([RandHybridMisalignd(["moving", "label"])]).set_random_state(0)
    item = pipeline({"moving": pet, "label": 7.0 * (pet > 100)})
    assert item["label"].unique().tolist() == [0, 7]
    assert (item["moving"] - pet).abs().mean() > 5
    assert (Invertd("moving", pipeline, nearest_interp=False)(item)["moving"] - pet).abs().mean() < 0.5
    assert not pet.applied_operations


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
