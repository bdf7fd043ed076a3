import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from monai_hrnet import InputError, fuse, fusion_scores
from monai_hrnet.metrics import FusionScoreMetric
from tests.support import read_rows


def test_all_scores_match_the_published_evaluator(data):
    for row in read_rows(data / "reference" / "fusion_metrics.csv"):
        pair = [data / "pet_mri" / "test" / side / f"{row['pair']}.png" for side in ("fixed", "moving")]
        wanted = {name: float(value) for name, value in row.items() if name != "pair"}
        scores = fusion_scores(fuse(*pair, method="max"), *pair)
        assert {name: scores[name] for name in wanted} == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(("name", "span"), [("SSIM", 2), ("SSIM_255", 255)])
def test_ssim_is_scikit_images(slices, name, span):
    fused = np.maximum(*slices[0])
    wanted = sum(
        structural_similarity(fused.astype(float), source.astype(float), data_range=span) for source in slices[0]
    )
    assert fusion_scores(fused, *slices[0])[name] == pytest.approx(wanted, abs=1e-6)


def test_an_image_fused_with_itself_scores_fully(slices):
    scores = fusion_scores(*[slices[0][0]] * 3)
    assert (scores["VIF"], scores["SSIM"], scores["MI"]) == pytest.approx(
        (2, 2, 2 * np.log(2) * scores["EN"]), abs=1e-4
    )


def test_blank_slices_are_left_out_and_counted(slices):
    mri, pet = slices[0]
    sources = np.array([[mri, pet], [mri, 0 * pet], [0 * mri, 0 * pet]] * 2)
    alone = fusion_scores(np.maximum(mri, pet), mri, pet)
    volumes = (np.moveaxis(stack, 0, 2) for stack in (sources.max(1), sources[:, 0], sources[:, 1]))
    assert fusion_scores(*volumes) == pytest.approx(alone | {"slices": 2, "blank_slices": 4}, abs=0.01)
    metric = FusionScoreMetric()
    metric(torch.from_numpy(sources.max(1, keepdims=True)), torch.from_numpy(sources))
    assert metric.aggregate().tolist() == pytest.approx(list(alone.values()), rel=1e-5)
    assert metric.blank_slices == 4


def test_wrong_sizes_are_refused(slices):
    mri, pet = slices[0]
    with pytest.raises(InputError, match="differ in size"):
        fusion_scores(mri, mri, pet[:100])
    with pytest.raises(InputError, match="at least 41"):
        fusion_scores(*[mri[100:140]] * 3)
