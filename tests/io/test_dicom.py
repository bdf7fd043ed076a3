import shutil
from unittest.mock import Mock

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from monai_hrnet import InputError
from monai_hrnet.io import dicom_files
from monai_hrnet.io.read import read_image
from tests.dicom_series import group, write_series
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


def test_an_enhanced_file_is_read_in_one_pass_as_its_series(series, tmp_path, monkeypatch):
    files = [pydicom.dcmread(path) for path in series.iterdir()]
    whole = pydicom.dcmread(series / "1-0")
    whole.set_pixel_data(np.stack([file.pixel_array for file in files]), "MONOCHROME2", 16)
    whole.SharedFunctionalGroupsSequence = [group(PixelValueTransformationSequence={"RescaleSlope": 2})]
    whole.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence={"ImagePositionPatient": file.ImagePositionPatient}) for file in files
    ]
    whole.save_as(tmp_path / "whole.dcm")
    monkeypatch.setattr(dicom_files, "iter_pixels", reads := Mock(wraps=dicom_files.iter_pixels))
    np.testing.assert_array_equal(read_image(tmp_path / "whole.dcm").reference, 2 * STORED)
    assert reads.call_count == 1


def test_a_real_series_has_the_right_sum_and_itks_geometry(data):
    folder = data / "volumes" / "ge_pet_dicom"
    image = read_image(folder)
    assert image.reference.sum(dtype=float) == pytest.approx(290_766_248, rel=1e-6)
    assert image.grid.matches(
        read_image(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))).grid
    )


def edit(folder, change):
    for path in folder.iterdir():
        file = pydicom.dcmread(path)
        change(file)
        file.save_as(path)


@pytest.mark.parametrize("form", ["no preamble", "deflated"])
def test_bare_and_deflated_files_are_read(series, form):
    for path in series.iterdir():
        file = pydicom.dcmread(path)
        if form == "deflated":
            file.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
            file.save_as(path)
        else:
            pydicom.dcmwrite(path, pydicom.Dataset(dict(file.items())), implicit_vr=True)
    np.testing.assert_array_equal(read_image(series).reference, STORED)


def test_a_localiser_and_later_echoes_are_left_out_and_noted(tmp_path):
    same = {"SeriesInstanceUID": "1.2.3", "Modality": "MR"}
    write_series(tmp_path, [STORED + 1], GRID.voxel_to_world, number=1, EchoTime=80, **same)
    write_series(tmp_path, [STORED], GRID.voxel_to_world, number=2, EchoTime=10, **same)
    write_series(
        tmp_path, [np.ones((9, 9, 1))], np.eye(4), number=3, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **same
    )
    image = read_image(tmp_path)
    np.testing.assert_array_equal(list(image.frames()), [STORED])
    assert "localiser" in image.notes[0]
    assert "first echo" in image.notes[1]


def test_a_gated_scan_has_a_frame_for_each_gate(tmp_path):
    write_series(tmp_path, [STORED, 2 * STORED], GRID.voxel_to_world, SeriesType=["GATED", "IMAGE"])
    edit(
        tmp_path,
        lambda file: file.update(
            {"TriggerTime": file.FrameReferenceTime / 100, "FrameReferenceTime": 0, "AcquisitionTime": "1000"}
        ),
    )
    np.testing.assert_array_equal(list(read_image(tmp_path).frames()), [STORED, 2 * STORED])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spect_reconstruction_has_its_geometry_in_the_detector_sequence(series, tmp_path, sign):
    normal = np.cross(*np.reshape(pydicom.dcmread(series / "1-0").ImageOrientationPatient, (2, 3)))
    files = sorted(map(pydicom.dcmread, series.iterdir()), key=lambda file: sign * normal @ file.ImagePositionPatient)
    whole, detector = files[0], pydicom.Dataset()
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient"):
        detector.add(whole.pop(pydicom.tag.Tag(keyword)))
    whole.set_pixel_data(np.stack([file.pixel_array for file in files]), "MONOCHROME2", 16)
    whole.update(
        {
            "Modality": "NM",
            "ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO"],
            "DetectorInformationSequence": [detector],
        }
    )
    whole.SpacingBetweenSlices = round(sign * GRID.spacing_mm[2], 6)
    whole.save_as(tmp_path / "spect.dcm")
    image = read_image(tmp_path / "spect.dcm")
    assert image.grid.matches(GRID)
    np.testing.assert_array_equal(image.reference, STORED)


def test_a_mosaic_is_named(series):
    edit(series, lambda file: file.update({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}))
    with pytest.raises(InputError, match=r"mosaic.*dcm2niix"):
        read_image(series)
