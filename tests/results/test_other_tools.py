"""Results that other tools take, and starts that they give."""

import json
import shutil

import nibabel as nib
import nitransforms as nt
import numpy as np
import pytest

from monai_hrnet import load_result, register
from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.geometry.misalignment import rigid_matrix
from monai_hrnet.io.transforms import write_matrix
from monai_hrnet.results.registration import Registrar
from tests.support import assert_one_line, ball, grid_of, nifti, read_rows, regridded, values_of, write_nifti

FORMATS = {"transform.tfm": "itk", "transform.lta": "fs", "transform.fsl.mat": "fsl"}


@pytest.fixture(scope="module", params=["left-handed MRI", "left-handed PET"])
def oblique(request, scene, tmp_path_factory):
    tilt, folder = rigid_matrix(np.array([12, -7, 9]), np.zeros(3), np.zeros(3)), tmp_path_factory.mktemp("oblique")
    mri = regridded(scene.mri, Grid(scene.mri.shape, tilt @ scene.mri.affine))
    pet = regridded(scene.pet, Grid(scene.pet.shape, np.linalg.inv(tilt) @ scene.pet.affine))
    mri, pet = (mri.slicer[::-1], pet) if "MRI" in request.param else (mri, pet.slicer[:, ::-1])
    paths = write_nifti(folder / "mri.nii", mri), write_nifti(folder / "pet.nii", pet)
    return paths, register(*paths).save(folder / "out")


@pytest.mark.parametrize("name", FORMATS)
def test_nitransforms_reads_each_format_as_our_matrix_and_each_is_a_start(oblique, name):
    (mri, pet), folder = oblique
    matrix = load_result(folder).mapping.matrix
    theirs = nt.linear.load(folder / name, fmt=FORMATS[name], reference=nib.load(mri), moving=nib.load(pet))
    np.testing.assert_allclose(theirs.matrix, matrix, atol=1e-3)
    kept = register(mri, pet, start=folder / name, keep_start=True)
    np.testing.assert_allclose(kept.mapping.matrix, matrix, atol=1e-3)
    assert kept.quality.method == "start"


def test_an_lta_that_runs_from_the_mri_to_the_pet_is_turned_round(scene, result, tmp_path):
    kept = register(
        scene.mri, scene.pet, start=result.inverse().save(tmp_path / "o") / "transform.lta", keep_start=True
    )
    np.testing.assert_allclose(kept.mapping.matrix, result.mapping.matrix, atol=1e-3)


def test_a_start_is_refined_unless_it_is_kept(cli, scene, tmp_path):
    write_matrix(start := tmp_path / "start.tfm", scene.truth @ translation(np.array([0, 6, 0])), 3)
    assert scene.distance(register(scene.mri, scene.pet, start=start).mapping) < 0.5
    kept = Registrar(start=start, keep_start=True)(scene.mri, scene.pet)
    assert (scene.distance(kept.mapping), kept.quality.verdict) == (pytest.approx(6), "suspect")
    call = "register", scene.mri_path, scene.pet_path, "-o", tmp_path / "o"
    assert_one_line(cli(*call, "--keep-start"), 2, "--start")
    start.write_text("no matrix")
    assert_one_line(cli(*call, "--start", start), 1, "start.tfm")


def test_output_grids(scene, result):
    small, header = (register(scene.mri, scene.pet, output_grid=kind).registered for kind in ("pet", "header"))
    np.testing.assert_allclose(small.affine[:3, :3], np.diag([2, 2, 2.4]), atol=1e-5)
    np.testing.assert_array_equal(header[0], values_of(scene.pet))
    np.testing.assert_allclose(result.mapping.matrix @ header.affine.numpy(), scene.pet.affine, atol=1e-4)
    images = [nifti(one[0].numpy(), one.affine.numpy()) for one in (small, header, result.registered)]
    means = [values_of(image)[ball(image, np.array([25, 10, 0]), 12)].mean() for image in images]
    np.testing.assert_allclose(means, means[2], rtol=0.015)
    np.testing.assert_allclose(grid_of(images[0]).centre, grid_of(scene.mri).centre, atol=1e-4)


def test_an_accepted_result_says_so_everywhere_and_exits_0(cli, scene, aseg, tmp_path):
    write_matrix(tmp_path / "start.tfm", scene.truth @ translation(np.array([0, 4, 0])), 3)
    labels, output = write_nifti(tmp_path / "aseg.nii", aseg), tmp_path / "out"
    (tmp_path / "pairs.csv").write_text(
        f"id,fixed,moving,labels,start\na,{scene.mri_path},{scene.pet_path},aseg.nii,start.tfm"
    )
    batch = "batch", tmp_path / "pairs.csv", "-o", output, "--keep-start"
    assert cli(*batch)[0] == 3
    assert cli("accept", output / "a", "--note", "<b>Looked</b> twice")[0] == 0
    quality = json.loads((output / "a" / "quality.json").read_text())
    assert (quality["verdict"], quality["original_verdict"], len(quality["reasons"])) == ("accepted", "suspect", 1)
    assert (
        read_rows(output / "summary.csv")[0]["status"] == read_rows(output / "uptake.csv")[0]["verdict"] == "accepted"
    )
    for page in (output / "index.html", output / "a" / "report.html"):
        assert "&lt;b&gt;Looked" in page.read_text()
    code, errors = cli("regions", output / "a", labels, "-o", tmp_path / "r.csv")
    assert (code, "accepted" in errors) == (0, True)
    assert cli(*batch)[0] == 0
    assert load_result(output / "a").quality.verdict == "accepted"


def test_a_good_result_needs_no_accepting(cli, saved, tmp_path):
    copy = shutil.copytree(saved, tmp_path / "copy")
    assert cli("accept", copy)[0] == 0
    assert load_result(copy).quality.verdict == "good"
