"""PET timing, as the DICOM standard and BIDS define it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest

from monai_hrnet import InputError
from monai_hrnet.io.read import read_image
from tests.dicom_series import group, item, write_series
from tests.support import nifti, write_nifti

STORED = np.random.RandomState(0).randint(1, 999, (6, 8, 5))
DAY = {"AcquisitionDate": "20240105", "SeriesDate": "20240105", "SeriesTime": "100000"}

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")


def sidecar(folder, drug, frames=1, **tags):
    drugs = [item(RadionuclideHalfLife=6586.2, **drug)]
    write_series(folder, [STORED] * frames, np.eye(4), RadiopharmaceuticalInformationSequence=drugs, **(DAY | tags))
    return read_image(folder).sidecar


def edit(folder, change):
    for path in folder.iterdir():
        file = pydicom.dcmread(path)
        file.update(change(file))
        file.save_as(path)


@pytest.mark.parametrize(
    ("time", "date_time", "wanted"),
    [
        ("160000", "20240104160000", -64800),
        ("160000", None, -64800),
        ("090000", "20240101090000", -349200),
        (None, "20240105090000", -3600),
        (None, "20240105090000+0100", -3600),
        ("09:00:00", None, -3600),
        ("100030", None, 30),
        ("090000", "19000101090000", -3600),  # a date that anonymising has changed
    ],
)
def test_the_injection_time(tmp_path, monkeypatch, time, date_time, wanted):
    monkeypatch.setattr(pydicom.config.settings, "writing_validation_mode", pydicom.config.IGNORE)
    drug = {"RadiopharmaceuticalStartTime": time, "RadiopharmaceuticalStartDateTime": date_time}
    assert sidecar(tmp_path, drug)["InjectionStart"] == wanted


@pytest.mark.parametrize(("series_time", "wanted"), [("095900", -60), ("103000", -150)])
def test_a_series_time_after_the_acquisition_is_not_the_decay_time(tmp_path, series_time, wanted):
    found = sidecar(tmp_path, {}, DecayCorrection="START", SeriesTime=series_time, FrameReferenceTime=179984)
    assert found["ImageDecayCorrectionTime"] == pytest.approx(wanted, abs=0.01)


def test_a_whole_body_scan_has_its_heads_times(tmp_path):
    write_series(tmp_path, [np.ones((4, 4, 20))], np.diag([4, 4, 40, 1]), **DAY, DecayCorrection="START")

    def bed(file):
        number = int(file.ImagePositionPatient[2] // 200)
        return {"AcquisitionTime": f"10{5 * number:02}00", "ActualFrameDuration": 60000 * (number + 1)}

    edit(tmp_path, bed)
    timing = read_image(tmp_path).timing
    assert (timing.time_zero, timing.durations_s, timing.decay_corrected_to_s) == ("10:15:00", (240,), -900)


def test_a_frame_of_no_length_keeps_the_others_lengths(tmp_path):
    sidecar(tmp_path, {}, frames=3)
    edit(tmp_path, lambda file: {"ActualFrameDuration": 60000 * bool(file.FrameReferenceTime)})
    assert read_image(tmp_path).sidecar["FrameDuration"] == [0, 60, 60]


def test_enhanced_pet_keeps_its_units_injection_and_decay(tmp_path):
    whole = pydicom.dcmread(write_series(tmp_path / "classic", [STORED], np.eye(4)) / "1-0")
    del whole.Units, whole.AcquisitionTime, whole.ActualFrameDuration, whole.FrameReferenceTime
    whole.set_pixel_data(np.ones((4, 8, 6), np.int16), "MONOCHROME2", 16)
    whole.update({"DecayCorrected": "YES", "DecayCorrectionDateTime": "20240105095900+0100"})
    drug = item(RadiopharmaceuticalStartDateTime="20240105090000+0100", RadionuclideTotalDose=200)
    whole.RadiopharmaceuticalInformationSequence = [drug]
    units = {"MeasurementUnitsCodeSequence": [item(CodeValue="Bq/ml")]}
    whole.SharedFunctionalGroupsSequence = [group(RealWorldValueMappingSequence=units)]
    whole.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [0, 0, z]},
            FrameContentSequence={
                "FrameAcquisitionDateTime": f"2024010510{t}000+0100",
                "FrameAcquisitionDuration": 6e5,
            },
            PETFrameCorrectionFactorsSequence={"DecayFactor": 1 + t / 4},
        )
        for t in range(2)
        for z in range(2)
    ]
    whole.save_as(tmp_path / "whole.dcm")
    wanted = {"Units": "Bq/mL", "InjectionStart": -3600, "ImageDecayCorrected": True, "ImageDecayCorrectionTime": -60}
    wanted |= {"FrameTimesStart": [0, 600], "FrameDuration": [600, 600], "DecayCorrectionFactor": [1, 1.25]}
    assert read_image(tmp_path / "whole.dcm").sidecar.items() >= (wanted | {"InjectedRadioactivity": 200}).items()


def test_end_times_in_place_of_durations_are_named(tmp_path):
    image = nifti(np.ones((4, 4, 4, 3), np.float32), np.eye(4))
    path = write_nifti(tmp_path / "pet.nii", image, FrameTimesStart=[0, 60, 180], FrameDuration=[60, 180, 480])
    with pytest.raises(InputError, match="frames 2 and 3 overlap by 60 s"):
        read_image(path)


def test_dcm2niix_reads_the_same_times_and_voxels(tmp_path):
    drug = {"RadiopharmaceuticalStartTime": "093000", "RadionuclideTotalDose": 2e8}
    sidecar(folder := tmp_path / "pet", drug, frames=3, DecayCorrection="START", NumberOfSlices=5, NumberOfTimeSlices=3)

    def numbered(file):
        frame = int(file.FrameReferenceTime / 60000)
        number = 5 * frame + int(file.ImagePositionPatient[2]) + 1
        return {"InstanceNumber": number, "ImageIndex": number, "DecayFactor": 1 + frame / 8, "RescaleSlope": 1 + frame}

    edit(folder, numbered)
    converter = Path(sys.executable).with_name("dcm2niix")
    subprocess.run([converter, "-f", "theirs", "-o", tmp_path, folder], check=True, capture_output=True)
    ours, theirs = read_image(folder), json.loads((tmp_path / "theirs.json").read_text())
    for key in ("FrameTimesStart", "FrameDuration", "DecayCorrectionFactor", "InjectedRadioactivity"):
        assert ours.sidecar[key] == pytest.approx(theirs[key]), key
    assert (ours.sidecar["TimeZero"], ours.sidecar["InjectionStart"]) == (theirs["SeriesTime"], -1800)
    converted = read_image(tmp_path / "theirs.nii")
    assert converted.grid.shares_lattice(ours.grid)
    assert [frame.sum() for frame in converted.frames()] == pytest.approx([frame.sum() for frame in ours.frames()])
