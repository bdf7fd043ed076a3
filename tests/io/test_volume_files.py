import gzip
import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from monai.transforms import LoadImage

from monai_hrnet import InputError, UsageError
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.image import Image
from monai_hrnet.io.read import read_image
from monai_hrnet.io.write import write_image
from tests.support import nifti, random_grid

GRID = random_grid(np.random.RandomState(0))
VALUES = np.random.RandomState(0).rand(*GRID.shape).astype(np.float32)


def assert_is_the_volume(image):
    assert image.grid.matches(GRID)
    np.testing.assert_allclose(image.reference, VALUES)


@pytest.fixture
def path(tmp_path):
    nifti(VALUES, GRID.voxel_to_world).to_filename(tmp_path / "a.nii.gz")
    return tmp_path / "a.nii.gz"


@pytest.mark.parametrize(
    "name", ["b.nrrd", "b.mha", "b.mgz", "b.nii", "b.NII.GZ", "b.NRRD", "pâté é 1.nii.gz", "pâté é.nrrd", "b.img"]
)
def test_each_format_reads_as_the_same_volume(path, name):
    plain = path.with_name("c" + name[name.index(".") :].lower())
    if plain.suffix in (".nrrd", ".mha"):
        sitk.WriteImage(sitk.ReadImage(path), plain)
    elif plain.suffix == ".img":
        nib.Spm2AnalyzeImage(VALUES, GRID.voxel_to_world).to_filename(path.with_name(name))
    else:
        nib.save(nib.load(path), plain)
    assert_is_the_volume(read_image(plain.rename(path.with_name(name)) if plain.exists() else path.with_name(name)))


@pytest.mark.parametrize("load", [nib.load, sitk.ReadImage, LoadImage(), LoadImage(ensure_channel_first=True)])
def test_images_in_memory_read_as_their_files(path, load):
    assert_is_the_volume(read_image(load(path)))


@pytest.mark.parametrize("name", ["o.nii", "o.nii.gz", "o.mgz", "o.nrrd", "o.mha"])
def test_what_is_written_reads_back(tmp_path, name):
    write_image(tmp_path / name, Image.from_frames("", GRID, [VALUES]))
    assert_is_the_volume(read_image(tmp_path / name))


def test_axes_of_size_one_are_dropped():
    assert_is_the_volume(read_image(nifti(VALUES[..., None], GRID.voxel_to_world)))
    assert not read_image(nifti(VALUES[..., :1], GRID.voxel_to_world)).is_volume


def test_metres_become_millimetres():
    image = nifti(VALUES, np.diag([0.001] * 3 + [1]) @ GRID.voxel_to_world)
    image.header.set_xyzt_units("meter")
    assert_is_the_volume(read_image(image))


def test_the_sform_counts_and_the_difference_is_noted(tmp_path):
    image = nifti(VALUES, GRID.voxel_to_world)
    image.set_qform(GRID.voxel_to_world - np.outer([10, -5, 3, 0], [0, 0, 0, 1]), 1, update_affine=False)
    read = read_image(image)
    assert_is_the_volume(read)
    assert "qform" in read.notes[0]
    write_image(tmp_path / "o.nii", read)
    header = nib.load(tmp_path / "o.nii").header
    np.testing.assert_allclose(header.get_qform(), header.get_sform(), atol=1e-4)
    assert header["qform_code"] == header["sform_code"] == 1


def test_a_sheared_grid_is_written_with_the_sform_alone(tmp_path):
    sheared = GRID.voxel_to_world @ np.array([[1, 0.2, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    write_image(tmp_path / "o.nii", Image.from_frames("", Grid(GRID.shape, sheared), [VALUES]))
    assert nib.load(tmp_path / "o.nii").header["qform_code"] == 0
    np.testing.assert_allclose(read_image(tmp_path / "o.nii").grid.voxel_to_world, sheared, atol=1e-5)


@pytest.mark.parametrize("name", ["a.hdr", "a.nii", "a.mha"])
def test_a_volume_with_no_orientation_is_refused_until_it_is_given(tmp_path, name):
    path = tmp_path / name
    if name == "a.mha":
        path.write_bytes(
            b"NDims = 3\nDimSize = 12 14 10\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n" + VALUES.tobytes("F")
        )
    else:
        (nib.AnalyzeImage if name == "a.hdr" else nib.Nifti1Image)(VALUES, None).to_filename(path)
    with pytest.raises(InputError, match="--orientation"):
        read_image(path)
    assert nib.aff2axcodes(read_image(path, "psl").grid.voxel_to_world) == ("P", "S", "L")
    with pytest.raises(UsageError, match="RRS"):
        read_image(path, "RRS")


def scaled_file(path, stored, slope, intercept):
    header = nifti(stored, np.eye(4)).header
    header["scl_slope"], header["scl_inter"], header["vox_offset"] = slope, intercept, 352
    path.write_bytes(header.binaryblock + bytes(4) + stored.tobytes("F"))
    return path


def test_slope_and_intercept_are_applied(tmp_path):
    stored = np.zeros((4, 4, 4), np.int16)
    stored[1] = 1000
    write_image(tmp_path / "o.nii", read_image(scaled_file(tmp_path / "a.nii", stored, 0.25, 10)))
    written = nib.load(tmp_path / "o.nii")
    assert (written.get_fdata()[1, 0, 0], written.get_data_dtype()) == (260, np.float32)
    with pytest.raises(InputError, match=r"scale factor of -1\.8"):
        read_image(scaled_file(tmp_path / "b.nii", stored, -1.8, 0)).reference  # noqa: B018


def test_a_damaged_checksum_is_noticed(path):
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[2000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_image(path).reference  # noqa: B018


def test_frames_are_weighted_by_their_durations(tmp_path):
    nifti(VALUES[..., None] * np.float32([1, 2, 4]), np.eye(4)).to_filename(tmp_path / "pet.nii.gz")
    (tmp_path / "pet.json").write_text(
        json.dumps({"FrameDuration": [60, 60, 180], "PatientName": "x"}), encoding="utf-8-sig"
    )
    image = read_image(tmp_path / "pet.nii.gz")
    np.testing.assert_allclose(image.reference, 3 * VALUES, rtol=1e-5)
    assert list(image.sidecar) == ["FrameDuration"]
    (tmp_path / "pet.json").write_text(json.dumps({"FrameDuration": [60, 60]}))
    with pytest.raises(InputError, match=r"2 frames.* has 3"):
        read_image(tmp_path / "pet.nii.gz")


def test_a_bids_sidecar_is_inherited(tmp_path):
    (folder := tmp_path / "sub-1" / "pet").mkdir(parents=True)
    nifti(VALUES, np.eye(4)).to_filename(folder / "sub-1_trc-a_pet.nii")
    for name, fields in (
        ("dataset_description", {}),
        ("trc-a_pet", {"Units": "Bq/mL"}),
        ("trc-b_pet", {"TracerName": "b"}),
    ):
        (tmp_path / f"{name}.json").write_text(json.dumps(fields))
    assert read_image(folder / "sub-1_trc-a_pet.nii").sidecar == {"Units": "Bq/mL"}
