import json

import nibabel as nib
import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import rgb_to_hsv

from monai_hrnet import fuse, fusion_scores
from monai_hrnet.fusion.colour import colour_fusion
from monai_hrnet.fusion.fuser import Fuser
from tests.support import assert_one_line, nifti, read_rows


def test_the_network_keeps_both_sources_and_a_black_background(slices):
    mri, pet = slices[0]
    pet = np.where(pet > 30, pet, 0)
    fused = fuse(mri, pet)
    scores, baseline = fusion_scores(fused, mri, pet), fusion_scores(fuse(mri, pet, "mean"), mri, pet)
    assert scores["Qabf"] > baseline["Qabf"] + 0.1
    assert not fused[0, :10, :10].any()


def test_the_baselines_are_what_they_say(slices):
    mri, pet = slices[0]
    np.testing.assert_array_equal(fuse(mri, pet, "max")[0].T, np.maximum(mri, pet))
    np.testing.assert_allclose(fuse(mri, pet, "mean")[0].T, mri / 2 + pet / 2, atol=0.5)


def test_a_volume_has_no_bands(slices):
    """The left half is the same in every slice, so it must fuse the same, whatever the right half holds."""
    mri, pet = (np.repeat(picture[64:192, :, None], 6, 2) for picture in slices[0])
    pet[:, 170:, ::2] = 255
    fused = fuse(nifti(mri, np.eye(4)), nifti(pet, np.eye(4)))[0, :, :130].numpy()
    assert np.ptp(fused, axis=2).max() <= 1


def test_more_uptake_never_looks_like_less():
    anatomy, activity = np.meshgrid(np.linspace(0, 1, 9), np.linspace(0, 1, 200), indexing="ij")
    picture = colour_fusion(anatomy, activity).astype(int)
    assert (np.diff(picture, axis=1) >= 0).all()
    assert (picture[:, -1].sum(1) > picture[:, 100].sum(1) + 50).all()


def test_colour_pet_keeps_its_own_colours(slices):
    mri, pet = slices[0]
    colours = colormaps["jet"](pet, bytes=True)[..., :3]
    hues = (rgb_to_hsv(picture / 255)[pet > 100, 0] for picture in (Fuser("max")(mri, colours).colour, colours))
    np.testing.assert_allclose(*hues, atol=0.01)


def test_fusing_a_volume_into_its_result_folder(cli, scene, result, tmp_path):
    folder = result.save(tmp_path / "o")
    call = "fuse", scene.mri_path, folder / "registered.nii.gz", "-o", folder, "--method", "max"
    assert cli(*call)[0] == 0
    np.testing.assert_allclose(nib.load(folder / "fused.nii.gz").affine, scene.mri.affine)
    scores = json.loads((folder / "fusion_scores.json").read_text())
    assert scores["slices"] + scores["blank_slices"] == scene.mri.shape[2]
    assert fusion_scores(folder / "fused.nii.gz", scene.mri_path, folder / "registered.nii.gz")["VIF"] == pytest.approx(
        scores["VIF"]
    )
    assert_one_line(cli(*call), 2, "--overwrite")
    assert_one_line(cli("fuse", scene.mri_path, scene.pet_path, "-o", tmp_path / "p"), 1, "register them first")


def test_register_can_fuse_too(cli, slice_folder, tmp_path):
    assert (
        cli("register", slice_folder / "fixed/0.png", slice_folder / "moving/0.png", "-o", tmp_path, "--fuse")[0] == 0
    )
    assert {"fused.png", "fused_colour.png"} < {path.name for path in tmp_path.iterdir()}
    assert "Qabf" in (tmp_path / "report.html").read_text()


def test_a_volumes_picture_follows_its_window_and_opacity(scene, result):
    def coloured(**options):
        planes = Fuser("max", **options)(scene.mri, result.image).colour[:, :1170]
        return np.ptp(planes.astype(int), axis=2)

    peak, plain = float(result.image.reference.max()), coloured()
    assert (plain > 30).mean() > 0.15
    assert coloured(window=(2 * peak, 3 * peak)).max() == 0
    assert coloured(opacity=0.3).mean() == pytest.approx(plain.mean() / 2, rel=0.05)


def test_a_volume_is_scored_in_the_plane_that_is_asked_for(scene, result):
    scores = Fuser("max", plane="coronal")(scene.mri, result.image).scores
    assert scores["slices"] + scores["blank_slices"] == scene.mri.shape[1]


def test_a_study_is_fused_without_being_registered_again(cli, slice_folder, tmp_path):
    (tmp_path / "pairs.csv").write_text(f"id,fixed,moving\na,{slice_folder}/fixed/0.png,{slice_folder}/moving/0.png\n")
    assert cli("batch", tmp_path / "pairs.csv", "-o", tmp_path / "later")[0] == 0
    written = (tmp_path / "later/a/registered.png").stat().st_mtime_ns
    for name in ("later", "at once"):
        assert cli("batch", tmp_path / "pairs.csv", "-o", tmp_path / name, "--fuse")[0] == 0
    later, at_once = (float(read_rows(tmp_path / name / "summary.csv")[0]["VIF"]) for name in ("later", "at once"))
    fused = [tmp_path / "later/a/fused.png", slice_folder / "fixed/0.png", tmp_path / "later/a/registered.png"]
    assert [later, at_once] == pytest.approx([fusion_scores(*fused)["VIF"]] * 2, abs=2e-3)
    assert (tmp_path / "later/a/registered.png").stat().st_mtime_ns == written
