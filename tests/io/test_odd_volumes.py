"""Formats and headers that libraries read in a way that can't be trusted as it comes."""

import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from monai_hrnet import InputError
from monai_hrnet.io.itk import to_simpleitk
from monai_hrnet.io.read import read_image
from tests.support import nifti, random_grid

GRID = random_grid(np.random.RandomState(2))
VALUES = np.random.RandomState(0).rand(*GRID.shape).astype(np.float32)
NIBABELS = Path(nib.__file__).parent / "tests" / "data"


def assert_is_the_volume(image):
    assert image.grid.matches(GRID)
    assert image.reference.dtype.isnative
    np.testing.assert_allclose(image.reference, VALUES, rtol=1e-6)


@pytest.fixture
def mgh(tmp_path):
    nib.MGHImage(VALUES, GRID.voxel_to_world).to_filename(tmp_path / "a.mgh")
    return tmp_path / "a.mgh"


def test_a_big_endian_array_in_memory(mgh):
    assert_is_the_volume(read_image(nib.load(mgh).slicer[:]))


def test_mgh_gz(mgh):
    (zipped := mgh.with_name("a.mgh.gz")).write_bytes(gzip.compress(mgh.read_bytes()))
    assert_is_the_volume(read_image(zipped))


def test_an_mgh_without_orientation_is_refused(mgh):
    content = bytearray(mgh.read_bytes())
    content[28:30] = 0, 0
    mgh.write_bytes(content)
    for source in (mgh, nib.load(mgh)):
        with pytest.raises(InputError, match="--orientation"):
            read_image(source)


@pytest.mark.parametrize("name", ["a.hdr", "a.nii"])
def test_simpleitk_images_without_orientation_are_refused(tmp_path, name):
    (nib.AnalyzeImage if name == "a.hdr" else nib.Nifti1Image)(VALUES, None).to_filename(tmp_path / name)
    image = sitk.ReadImage(tmp_path / name)
    with pytest.raises(InputError, match="--orientation"):
        read_image(image)
    assert read_image(image, "LAS").grid.matches(read_image(tmp_path / name, "LAS").grid)


def test_a_header_in_capitals_finds_its_data(tmp_path):
    sitk.WriteImage(to_simpleitk(VALUES, GRID), tmp_path / "A.mhd")
    assert_is_the_volume(read_image((tmp_path / "A.mhd").rename(tmp_path / "A.MHD")))


@pytest.mark.parametrize("form", ["time", "cm"])
def test_nrrd_spaces_and_units(tmp_path, form):
    timed = form == "time"
    columns = GRID.voxel_to_world[:3].T / (1 if timed else 10)
    *axes, origin = (f"({','.join(map(str, [*column, 0][: 3 + timed]))})" for column in columns)
    lines = ["NRRD0005", "type: float", f"dimension: {3 + timed}", "space: right-anterior-superior" + "-time" * timed]
    lines += ["sizes: " + " ".join(map(str, [*GRID.shape, 1][: 3 + timed])), "endian: little", "encoding: raw"]
    lines += [f"space directions: {' '.join(axes)}" + " (0,0,0,1)" * timed, f"space origin: {origin}"]
    lines += [] if timed else ['space units: "cm" "cm" "cm"']
    (tmp_path / "a.nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + VALUES.tobytes("F"))
    assert_is_the_volume(read_image(tmp_path / "a.nrrd"))


@pytest.mark.parametrize("name", ["minc1_4d.mnc", "minc2_4d.mnc"])
def test_minc_has_its_time_first(name):
    loaded = nib.load(NIBABELS / name)
    for source in (NIBABELS / name, loaded):
        image = read_image(source)
        np.testing.assert_allclose(list(image.frames()), loaded.get_fdata(), rtol=1e-5)
        np.testing.assert_allclose(image.grid.voxel_to_world, loaded.affine)


def test_formats_without_a_trustworthy_orientation_name_their_converter(tmp_path):
    (tmp_path / "a.hdr").write_text("!INTERFILE :=\n")
    ecat, parrec = NIBABELS / "tinypet.v", NIBABELS / "phantom_EPI_asc_CLEAR_2_1.PAR"
    sources = {"ECAT.*ecat2nii": (ecat, nib.ecat.load(ecat)), "PAR/REC.*dcm2niix": (parrec, nib.load(parrec))}
    for message, both in (sources | {"Interfile.*medcon": (tmp_path / "a.hdr",)}).items():
        for source in both:
            with pytest.raises(InputError, match=message):
                read_image(source)


def test_zeros_are_data_inside_the_scanned_field_and_not_outside_it():
    x, y, z = np.indices((40, 40, 30))
    values = np.random.RandomState(0).normal(0.5, 1, x.shape).clip(0).astype(np.float32)
    values[15:22, 15:22, 12:20] = 0
    unscanned = z + 0.4 * y < 14
    values[unscanned] = 0
    has_data = read_image(nifti(values, np.eye(4))).has_data
    assert not has_data[unscanned].any()
    assert has_data[2:-2, 2:-2, :-2][(z + 0.4 * y > 15.5)[2:-2, 2:-2, :-2]].all()
