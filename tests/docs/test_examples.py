"""Runs each page's `sh` and `python` examples, in order, on the phantom."""

import re
import shlex
import shutil

import nibabel as nib
import pytest
from monai.bundle import run

from tests.dicom_series import write_series
from tests.support import ROOT, series_of, values_of, write_nifti

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def examples_files(scene, aseg, slice_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in (scene.mri_path, scene.pet_path):
        shutil.copy(source, tmp_path)
    shutil.copytree(slice_folder, "pairs")
    shutil.copy("pairs/fixed/0.png", "mri.png")
    shutil.copy("pairs/moving/0.png", "pet.png")
    write_series(tmp_path / "pet_dicom", [values_of(scene.pet) * 10000], scene.pet.affine)
    nib.MGHImage(values_of(aseg), aseg.affine).to_filename("aseg.mgz")
    (tmp_path / "peaks.csv").write_text("x,y,z\n1,2,3\n")
    (tmp_path / "pairs.csv").write_text("id,fixed,moving,labels\none,mri.nii.gz,pet.nii.gz,aseg.mgz\n")
    write_nifti(tmp_path / "bids/sub-01/anat/sub-01_T1w.nii", scene.mri)
    times = {"FrameTimesStart": [3000, 3600], "FrameDuration": [600, 600]}
    write_nifti(tmp_path / "bids/sub-01/pet/sub-01_pet.nii", series_of(scene.pet, [1, 2]), **times)
    (freesurfer := tmp_path / "bids/derivatives/freesurfer/sub-01/mri").mkdir(parents=True)
    shutil.copy("aseg.mgz", freesurfer)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
@pytest.mark.filterwarnings("error::monai_hrnet.SuspectResultWarning")
@pytest.mark.usefixtures("examples_files")
def test_a_pages_examples_run(page, cli):
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()):
            if program == "python":
                assert arguments[:3] == ["-m", "monai.bundle", "run"]
                run(**{name[2:]: value for name, value in zip(arguments[3::2], arguments[4::2], strict=True)})
            else:
                assert (program, cli(*arguments)[0]) == ("monai-hrnet", 0), arguments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
