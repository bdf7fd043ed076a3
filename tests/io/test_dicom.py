import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from monai_hrnet import InputError
from monai_hrnet.io.read import read_image
from tests.dicom_series import write_series
from tests.support import random_grid

GRID = random_grid(np.random.RandomState(1), (6, 8, 5))
STORED = np.random.RandomState(0).randint(0, 999, GRID.shape)


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "pet", [STORED], GRID.voxel_to_world)


def test_slices_are_sorted_and_strays_and_copies_ignored(series):
    (series / "notes.txt").write_text("not DICOM")
    (series / "._1-0.dcm").write_bytes(b"\0\5")
    shutil.copy(series / "1-0", series / "1-0 copy")
    image = read_image(series)
    assert image.grid.matches(GRID)
    np.testing.assert_array_equal(image.reference, STORED)


def test_each_slice_has_its_own_slope_and_monochrome1_is_not_inverted(tmp_path):
    write_series(tmp_path, [np.full((4, 4, 3), 9)], np.eye(4), [1, 0.5, 1e-8], PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_allclose(read_image(tmp_path).reference[0, 0], [9, 4.5, 9e-8], rtol=1e-6)


def test_two_series_are_listed(series):
    write_series(series, [STORED], np.eye(4), number=7)
    with pytest.raises(InputError, match=r"2 series.*series 1 .*series 7 "):
        read_image(series)


def test_a_missing_slice_is_refused(series):
    sorted(series.iterdir(), key=lambda path: pydicom.dcmread(path).ImagePositionPatient[2])[2].unlink()
    with pytest.raises(InputError, match="missing"):
        read_image(series)


@pytest.mark.parametrize("kept", [500, -20])
def test_a_truncated_slice_is_named(series, kept):
    (series / "1-3").write_bytes((series / "1-3").read_bytes()[:kept])
    with pytest.raises(InputError, match="1-3"):
        read_image(series).reference  # noqa: B018


def test_a_dynamic_series_is_sorted_by_time_and_keeps_its_timing(tmp_path):
    drug = pydicom.Dataset()
    drug.update({"Radiopharmaceutical": "FDG", "RadionuclideTotalDose": 2e8, "RadiopharmaceuticalStartTime": "093000"})
    frames = [STORED * factor for factor in (3, 1, 2)]
    write_series(
        tmp_path, frames, GRID.voxel_to_world, RadiopharmaceuticalInformationSequence=[drug], DecayCorrection="ADMIN"
    )
    image = read_image(tmp_path)
    np.testing.assert_array_equal(list(image.frames()), frames)
    wanted = {"FrameTimesStart": [0, 60, 120], "FrameDuration": [60] * 3, "Units": "Bq/mL", "TracerName": "FDG"}
    wanted |= {"InjectedRadioactivity": 200, "InjectionStart": -1800, "ImageDecayCorrectionTime": -1800}
    assert image.sidecar.items() >= wanted.items()


def test_an_enhanced_file_reads_as_its_series(series, tmp_path):
    def group(**sequences):
        item = pydicom.Dataset()
        for keyword, tags in sequences.items():
            setattr(item, keyword, [pydicom.Dataset()])
            item[keyword][0].update(tags)
        return item

    files = [pydicom.dcmread(path) for path in series.iterdir()]
    whole = pydicom.dcmread(series / "1-0")
    whole.set_pixel_data(np.stack([file.pixel_array for file in files]), "MONOCHROME2", 16)
    whole.SharedFunctionalGroupsSequence = [group(PixelValueTransformationSequence={"RescaleSlope": 2})]
    whole.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence={"ImagePositionPatient": file.ImagePositionPatient}) for file in files
    ]
    whole.save_as(tmp_path / "whole.dcm")
    np.testing.assert_array_equal(read_image(tmp_path / "whole.dcm").reference, 2 * STORED)


def test_a_real_series_has_the_right_sum_and_itks_geometry(data):
    folder = data / "volumes" / "ge_pet_dicom"
    image = read_image(folder)
    assert image.reference.sum(dtype=float) == pytest.approx(290_766_248, rel=1e-6)
    assert image.grid.matches(
        read_image(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))).grid
    )
