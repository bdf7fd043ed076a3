import json
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import binary_erosion

from monai_hrnet import load_result, regional_uptake, register
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.io.read import read_image
from tests.support import ROOT, assert_one_line, ball, grid_of, nifti, read_rows, values_of


@pytest.fixture(scope="module")
def saved_hybrid(scene, tmp_path_factory):
    return register(scene.mri_path, scene.pet_path, "hybrid").save(tmp_path_factory.mktemp("hybrid") / "out")


@pytest.fixture(params=["saved", "saved_hybrid"])
def folder(request):
    return request.getfixturevalue(request.param)


def exported_transform(folder):
    return next(path for path in (folder / "displacement.nii.gz", folder / "transform.tfm") if path.exists())


def assert_is_our_image(theirs, scene, folder):
    ours, inner = values_of(folder / "registered.nii.gz"), ball(scene.mri, np.zeros(3), 85)
    assert np.abs(theirs - ours)[inner].max() < 1e-3 * ours.max()


def test_simpleitk_reproduces_our_image(scene, folder):
    path = exported_transform(folder)
    exported = (
        sitk.ReadTransform(path)
        if path.suffix == ".tfm"
        else sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    )
    theirs = sitk.Resample(sitk.ReadImage(scene.pet_path), sitk.ReadImage(scene.mri_path), exported)
    assert_is_our_image(sitk.GetArrayFromImage(theirs).T, scene, folder)


@pytest.mark.skipif(not shutil.which("antsApplyTransforms"), reason="needs ANTs")
def test_ants_reproduces_our_image(scene, folder, tmp_path):
    files = "-i", scene.pet_path, "-r", scene.mri_path, "-t", exported_transform(folder), "-o", tmp_path / "ants.nii"
    subprocess.run(["antsApplyTransforms", "-d", "3", *files], check=True)
    assert_is_our_image(values_of(tmp_path / "ants.nii"), scene, folder)


def test_apply_gives_the_registered_image_again(cli, scene, folder, tmp_path):
    assert cli("apply", folder, scene.pet_path, "-o", tmp_path / "again.nii")[0] == 0
    inner = ball(scene.mri, np.zeros(3), 85)
    np.testing.assert_allclose(
        values_of(tmp_path / "again.nii")[inner], values_of(folder / "registered.nii.gz")[inner], atol=1e-4
    )


def test_the_inverse_is_on_the_pets_grid_and_round_trips(scene, folder):
    saved = load_result(folder)
    assert saved.inverse().apply(scene.mri).shape == (1, *scene.pet.shape)
    assert np.abs(saved.inverse().mapping(saved.mapping(scene.brain)) - scene.brain).max() < 0.15


def test_an_inverted_result_saves_and_opens(scene, result, tmp_path):
    opened = load_result(result.inverse().save(tmp_path / "o"))
    np.testing.assert_allclose(opened.mapping.matrix @ result.mapping.matrix, np.eye(4), atol=1e-9)
    assert nib.load(tmp_path / "o" / "registered.nii.gz").shape == scene.pet.shape


def test_the_field_of_view_marks_where_the_pet_has_data(scene, result, saved):
    seen = values_of(saved / "field_of_view.nii.gz").astype(bool)
    np.testing.assert_array_equal(seen, grid_of(scene.pet).contains(result.mapping(grid_of(scene.mri).points())))
    assert not values_of(saved / "registered.nii.gz")[~seen].any()


def test_a_cube_keeps_its_suv(scene, result):
    cube = np.zeros(scene.pet.shape, np.float32)
    cube[50:70, 50:70, 40:60] = 8
    moved = result.apply(scene.pet_with(cube)).numpy()
    assert (moved.min(), moved.max(), np.median(moved[moved > 0])) == (0, 8, 8)


@pytest.mark.parametrize(("dtype", "flags"), [(np.float32, ["--labels"]), (np.int32, [])])
def test_labels_keep_their_integers(cli, scene, saved, tmp_path, dtype, flags):
    labels = 15666 * ball(scene.mri, np.array([30, 0, 0]), 20) + 16247 * ball(scene.mri, np.array([-11, 0, 0]), 20)
    nifti(labels.astype(dtype), scene.mri.affine).to_filename(tmp_path / "atlas.nii")
    assert cli("apply", saved, tmp_path / "atlas.nii", "-o", tmp_path / "o.nii.gz", "--inverse", *flags)[0] == 0
    assert set(np.unique(values_of(tmp_path / "o.nii.gz"))) == {0, 15666, 16247}


def test_points_go_the_way_that_images_go(cli, scene, folder, tmp_path):
    (tmp_path / "mri.csv").write_text("Name;X;Y;Z\n=a;10,5;-20;30\n")
    assert cli("apply", folder, tmp_path / "mri.csv", "-o", tmp_path / "pet.csv", "--inverse")[0] == 0
    assert cli("apply", folder, tmp_path / "pet.csv", "-o", tmp_path / "back.csv")[0] == 0
    (there,), (back,) = read_rows(tmp_path / "pet.csv"), read_rows(tmp_path / "back.csv")
    np.testing.assert_allclose(
        [float(there[axis]) for axis in "XYZ"], move_points(scene.truth, np.array([10.5, -20, 30])), atol=1.5
    )
    np.testing.assert_allclose([float(back[axis]) for axis in "XYZ"], [10.5, -20, 30], atol=0.01)
    assert back["Name"] == "'=a"


def test_regions_give_uptake_coverage_and_suvr_for_each_frame(cli, scene, tmp_path):
    aligned = nifti(values_of(scene.pet), np.linalg.inv(scene.truth) @ scene.pet.affine)
    cut = aligned.slicer[:, :, 34:]
    centre = move_points(cut.affine, np.array([64, 45, -0.5]))
    regions = {8: (centre, 15), 2: (np.array([30, 0, 20]), 10)}
    nifti(
        sum(label * ball(scene.mri, *region) for label, region in regions.items()).astype(np.int16), scene.mri.affine
    ).to_filename(tmp_path / "atlas.nii")
    register(scene.mri, nifti(values_of(cut)[..., None] * np.float32([1, 2]), cut.affine)).save(tmp_path / "o")

    assert cli("regions", tmp_path / "o", tmp_path / "atlas.nii", "-o", tmp_path / "r.csv", "--reference", "8")[0] == 3
    rows = {(int(row["label"]), int(row["frame"])): row for row in read_rows(tmp_path / "r.csv")}
    means = {label: values_of(cut)[ball(cut, *region)].mean() for label, region in regions.items()}
    for (label, frame), row in rows.items():
        assert float(row["mean"]) == pytest.approx(frame * means[label], rel=0.03)
        assert float(row["suvr"]) == pytest.approx(means[label] / means[8], rel=0.04)
        assert float(row["coverage"]) == pytest.approx(0.5 if label == 8 else 1, abs=0.04)
    assert len(rows) == 4
    assert "at the bottom" in (tmp_path / "o" / "report.html").read_text()
    assert_one_line(
        cli("regions", tmp_path / "o", tmp_path / "atlas.nii", "-o", tmp_path / "s.csv", "--reference", "47"), 2, 47
    )


def test_an_image_is_not_a_label_map(scene, saved):
    with pytest.raises(ValueError, match="whole numbers"):
        regional_uptake(saved, scene.mri)


def test_a_results_own_files_are_never_overwritten(cli, scene, saved):
    assert_one_line(cli("apply", saved, scene.pet_path, "-o", saved / "registered.nii.gz", "--overwrite"), 2, "never")


@pytest.mark.parametrize(("kind", "moving"), [("volume", "pet.nii.gz"), ("picture", "pet.png")])
def test_results_that_the_first_release_wrote_open_whole(kind, moving):
    stored = ROOT / "tests" / "stored"
    saved = load_result(stored / f"result_1_{kind}")
    (registered,) = (path for path in saved.folder.glob("registered.*") if path.suffix != ".json")
    again = saved.apply(stored / "inputs_1" / moving, labels=False)[0].numpy()
    # That release blended a scanned field's rim with the zeros beyond it.
    inner = binary_erosion(again > 0, iterations=3) if kind == "volume" else np.ones(again.shape, bool)
    assert inner.mean() > 0.3
    first = next(read_image(registered).frames()).squeeze()
    np.testing.assert_allclose(again[inner], first[inner], atol=1.01 if kind == "picture" else 1e-3)
    written = json.loads((saved.folder / "quality.json").read_text())
    assert saved.quality.to_json().items() >= written.items()


def test_a_folder_of_format_1_opens(tmp_path):
    stored = ROOT / "tests" / "stored" / "result_1"
    np.testing.assert_allclose(load_result(stored).apply_to_points([[2, 2, 2]], inverse=True), [[4.5, 2, 2]], atol=1e-5)
    atlas = nifti(np.ones((2, 2, 2), np.uint8), np.diag([2, 2, 2, 1]))
    assert regional_uptake(stored, atlas)[0]["mean"] == pytest.approx(1.5)

    newer = shutil.copytree(stored, tmp_path / "newer")
    (newer / "result.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="format 99"):
        load_result(newer)
