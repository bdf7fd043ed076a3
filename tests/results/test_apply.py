"""What `apply` is given must belong to its space, and keeps its kind."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
import rasterio

from monai_hrnet import InputError, load_result, register
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.io.pictures import from_pixels
from tests.support import (
    assert_one_line,
    landscape,
    misaligned,
    nifti,
    picture_error,
    read_rows,
    save_picture,
    series_of,
    values_of,
    write_nifti,
)  # fmt: skip


def test_float_labels_and_label_pictures_keep_their_values(result, aseg, slices):
    floats = nifti(values_of(aseg).astype(np.float32), aseg.affine)
    assert set(result.inverse().apply(floats).unique().tolist()) == set(np.unique(values_of(aseg)))
    pictures = register(from_pixels(slices[0][0], ""), from_pixels(misaligned(slices[0][1])[0], ""))
    assert pictures.apply(from_pixels(slices[0][1] // 64 * 50, "")).unique().tolist() == [0, 50, 100, 150]


def test_a_ct_is_interpolated_and_has_air_outside(scene, result):
    ct = np.where(values_of(scene.pet) > 0.1, 40, -1000).astype(np.int16)
    carried = result.apply(scene.pet_with(ct).slicer[:, :, 40:])[0].numpy()
    assert len(np.unique(carried)) > 100
    assert set(np.unique(carried[..., :20])) == {-1000}


def test_an_image_in_the_other_space_is_refused(cli, scene, aseg, result, saved, tmp_path):
    turned = [[2, -1], [0, 1], [1, -1]]
    assert_one_line(
        cli("apply", saved, write_nifti(tmp_path / "a.nii", aseg.as_reoriented(turned)), "-o", tmp_path / "b.nii"),
        1,
        "--inverse",
    )
    for spaces, image in ((result, scene.mri), (result, aseg), (result.inverse(), scene.pet)):
        with pytest.raises(InputError, match="other space"):
            spaces.apply(image.as_reoriented(turned))


POINTS = {
    "a.csv": "# CoordinateSystem = LPS\nx,y,z\n-10,20,30\n",
    "b.csv": "x (mm),y (mm),z (mm)\n10,-20,30\n",
    "c.csv": '"","x","y","z","result","side"\n"1",10,-20,30,+ve,-\n',
    "d.fcsv": "# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n"
    "# columns = id,x,y,z,label\n1,-10,20,30,F-1,2,0\n",
}


@pytest.mark.parametrize("name", POINTS)
def test_points_are_carried_rightly_and_written_as_they_came(cli, scene, saved, tmp_path, name):
    (tmp_path / name).write_text(POINTS[name])
    assert cli("apply", saved, tmp_path / name, "-o", tmp_path / f"out_{name}", "--inverse")[0] == 0
    *head, last = (tmp_path / f"out_{name}").read_text().splitlines()
    *old_head, old_last = POINTS[name].replace('"', "").splitlines()
    cells, old_cells, first = last.split(","), old_last.split(","), int(name[0] in "cd")
    wanted = move_points(scene.truth, np.array([10.0, -20, 30])) * ([-1, -1, 1] if "LPS" in POINTS[name] else 1)
    np.testing.assert_allclose(np.array(cells[first : first + 3], float), wanted, atol=0.7)
    assert (head, cells[:first], cells[first + 3 :]) == (old_head, old_cells[:first], old_cells[first + 3 :])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x,y,z,t\n1,2,3,0", "ambiguous"), ("x (cm),y (cm),z (cm)\n1,2,3", "mm"), ("x,y,z\n9000,0,0", "far outside")],
)
def test_doubtful_points_are_refused(cli, saved, tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    assert_one_line(cli("apply", saved, tmp_path / "a.csv", "-o", tmp_path / "b.csv"), 1, cause)


def test_a_replaced_images_sidecar_goes_with_it(cli, scene, saved, tmp_path):
    output = "-o", tmp_path / "out.nii", "--overwrite"
    assert cli("apply", saved, write_nifti(tmp_path / "a.nii", scene.pet, Units="Bq/mL"), *output)[0] == 0
    assert json.loads((tmp_path / "out.json").read_text()) == {"Units": "Bq/mL"}
    assert cli("apply", saved, scene.pet_path, *output)[0] == 0
    assert not (tmp_path / "out.json").exists()


def test_an_edited_transform_is_refused(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "copy") / "transform.tfm"
    path.write_text(path.read_text().replace("FixedParameters: 0", "FixedParameters: 40"))
    with pytest.raises(InputError, match="--start"):
        load_result(path.parent)


def test_a_series_that_is_replaced_is_not_passed_off_under_the_old_verdict(scene, tmp_path):
    result = register(scene.mri, write_nifti(tmp_path / "pet.nii", series_of(scene.pet, [1, 2])))
    write_nifti(tmp_path / "pet.nii", series_of(scene.pet, [3, 4]))
    with pytest.raises(InputError, match="has changed"):
        result.registered  # noqa: B018


def test_the_form_code_and_the_time_step_are_kept(scene, tmp_path):
    mri, pet = nifti(values_of(scene.mri), scene.mri.affine), series_of(scene.pet, [1, 2])
    mri.set_sform(mri.affine, 4)
    pet.header["pixdim"][4] = 300
    header = nib.load(register(mri, pet, output_grid="pet").save(tmp_path / "o") / "registered.nii.gz").header
    assert (header["sform_code"], header["pixdim"][4]) == (4, 300)


def test_a_geotiffs_no_data_border_is_neither_matched_nor_blended(tmp_path):
    colours = landscape((256, 256))
    moved, flow = misaligned(colours[..., 1])
    decibels = np.pad((moved / 10 - 25).astype(np.float32)[30:, 30:], ((30, 0), (30, 0)), constant_values=-9999)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(tmp_path / "sar.tif", "w", "GTiff", 256, 256, 1, dtype="float32", nodata=-9999, **place) as file:
        file.write(decibels[None])
    result = register(save_picture(tmp_path / "rgb.png", colours), tmp_path / "sar.tif", task="rgb-sar")
    assert picture_error(result, flow, np.pad(np.ones((160, 160), bool), (60, 36))) < 2
    with rasterio.open(result.save(tmp_path / "o") / "registered.tif") as file:
        values = file.read(1)
        assert file.nodata == -9999
    assert values[values != -9999].min() >= -25.001
    assert 0.1 < (values == -9999).mean() < 0.45


def test_labels_and_their_table_survive_a_round_trip_through_the_command_line(cli, aseg, saved, tmp_path):
    assert cli("apply", saved, write_nifti(tmp_path / "a.nii", aseg), "-o", tmp_path / "b.nii", "--inverse")[0] == 0
    assert cli("apply", saved, tmp_path / "b.nii", "-o", tmp_path / "c.nii")[0] == 0
    assert cli("regions", saved, tmp_path / "c.nii", "-o", tmp_path / "r.csv")[0] == 0
    assert len(read_rows(tmp_path / "r.csv")) == len(np.unique(values_of(aseg))) - 1
