"""A longitudinal BIDS study, from its folder to one table."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from monai_hrnet import regional_uptake
from monai_hrnet.cli.main import run_command
from monai_hrnet.geometry.misalignment import rigid_matrix
from tests.support import assert_one_line, nifti, read_rows, series_of, values_of, write_nifti

PET_FIELDS = {
    "Manufacturer": "Maker", "ManufacturersModelName": "Model", "Units": "Bq/mL", "TracerName": "FDG",
    "TracerRadionuclide": "F18", "InjectedRadioactivity": 200, "InjectedRadioactivityUnits": "MBq",
    "InjectedMass": 1, "InjectedMassUnits": "ug", "SpecificRadioactivity": 1, "SpecificRadioactivityUnits": "Bq/g",
    "ModeOfAdministration": "bolus", "TimeZero": "10:00:00", "ScanStart": 0, "InjectionStart": 0,
    "AcquisitionMode": "list mode", "ImageDecayCorrected": True, "ImageDecayCorrectionTime": 0,
    "ReconMethodName": "OSEM", "ReconMethodParameterLabels": ["subsets"], "ReconMethodParameterUnits": ["none"],
    "ReconMethodParameterValues": [16], "ReconFilterType": "Gaussian", "ReconFilterSize": 4,
    "AttenuationCorrection": "CT", "BodyWeight": 70,
}  # fmt: skip
OPTIONS = ["--reference", "Cerebellum-Cortex", "--minutes", "50-70", "--output-grid", "pet"]
LATER = "sub-1/ses-b/pet/sub-1_ses-b_trc-fdg"


@pytest.fixture(scope="module")
def study(scene, aseg, tmp_path_factory):
    """FreeSurfer ran on the first session, and in the second the head lay otherwise."""
    root = tmp_path_factory.mktemp("bids")
    (root / "dataset_description.json").write_text(json.dumps({"Name": "A study", "BIDSVersion": "1.10.0"}))
    (root / "trc-fdg_pet.json").write_text(json.dumps(PET_FIELDS | {"InstitutionName": "Secret"}))
    later = rigid_matrix(np.array([4, 0, 2]), np.array([2, 3, 0]), np.zeros(3))
    for session, pose, pet in (("a", np.eye(4), scene.pet), ("b", later, series_of(scene.pet, [1, 3]))):
        name, count = f"sub-1_ses-{session}", (*pet.shape, 1)[3]
        write_nifti(
            root / f"sub-1/ses-{session}/anat/{name}_T1w.nii", nifti(values_of(scene.mri), pose @ scene.mri.affine)
        )
        times = {"FrameTimesStart": [3000, 3600][:count], "FrameDuration": [600] * count}
        write_nifti(root / f"sub-1/ses-{session}/pet/{name}_trc-fdg_pet.nii", pet, **times)
    write_nifti(root / "derivatives/freesurfer/sub-1/mri/aseg.mgz", nib.MGHImage(values_of(aseg), aseg.affine))
    assert run_command(["batch", str(root), "-o", str(root / "derivatives/hrnet"), *OPTIONS]) == 0
    return root


@pytest.fixture
def copy(study, tmp_path):
    root = shutil.copytree(study, tmp_path / "bids")
    return root, root / "derivatives" / "hrnet"


def test_each_pet_is_measured_on_the_mri_that_the_labels_belong_to(study, saved, aseg):
    wanted = {row["name"]: row["suvr"] for row in regional_uptake(saved, aseg, [8, 47])}
    rows = read_rows(study / "derivatives/hrnet/uptake.csv")
    assert list(rows[0])[:7] == ["id", "sub", "ses", "trc", "verdict", "name", "label"]
    assert [row["ses"] for row in rows] == ["a"] * len(wanted) + ["b"] * len(wanted)
    assert [float(row["suvr"]) for row in rows] == pytest.approx(2 * list(wanted.values()), rel=0.01)
    assert len(read_rows(study / f"derivatives/hrnet/{LATER}_desc-preproc_tacs.tsv")) == 2
    sidecar = json.loads((study / f"derivatives/hrnet/{LATER}_space-T1w_pet.json").read_text())
    assert sidecar.items() >= PET_FIELDS.items()
    assert "InstitutionName" not in sidecar
    assert sidecar["Sources"] == [f"bids:raw:{LATER}_pet.nii", "bids:raw:sub-1/ses-a/anat/sub-1_ses-a_T1w.nii"]


def test_the_official_validator_passes_the_derivatives(study):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    done = subprocess.run([validator, "--json", study / "derivatives/hrnet"], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert report["summary"]["totalFiles"] == 5  # the description, and two PETs with their sidecars


def test_a_lost_image_is_made_again(cli, copy):
    root, output = copy
    (output / "results/sub-1_ses-b_trc-fdg/registered.nii.gz").unlink()
    assert cli("batch", root, "-o", output, *OPTIONS)[0] == 0
    assert (output / f"{LATER}_space-T1w_pet.nii.gz").samefile(output / "results/sub-1_ses-b_trc-fdg/registered.nii.gz")


def test_a_corrected_inherited_sidecar_is_noticed(cli, copy):
    root, output = copy
    (root / "trc-fdg_pet.json").write_text(json.dumps(PET_FIELDS | {"Units": "kBq/mL"}))
    code, errors = cli("batch", root, "-o", output, *OPTIONS)
    assert (code, errors.count("other inputs")) == (1, 2)
    assert not (output / "uptake.csv").exists()


@pytest.mark.parametrize(
    "name", [f"{LATER}_space-T1w_pet.nii.gz", f"{LATER}_from-pet_to-T1w_mode-image_xfm.nii.gz", ".bidsignore"]
)
def test_someone_elses_derivative_is_refused(cli, study, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("theirs")
    assert_one_line(cli("batch", study, "-o", tmp_path), 2, Path(name).name)
    assert (tmp_path / name).read_text() == "theirs"


def test_the_study_itself_is_no_output(cli, study):
    assert_one_line(cli("batch", study, "-o", study), 2, "derivatives")
