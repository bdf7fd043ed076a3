import numpy as np
import pytest
import SimpleITK as sitk

from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import hrnet_method, measure, summarise
from monai_hrnet.evaluation.moved_volumes import brain_points
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.io.itk import matrix_of
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar


def test_a_real_volume_lands_near_the_atlas(data):
    folder = data / "volumes" / "harvard"
    result = Registrar()(folder / "mri.nii.gz", folder / "pet_moved.nii.gz")
    gap = result.mapping.matrix - matrix_of(sitk.ReadTransform(folder / "pet_moved.tfm"))
    assert np.linalg.norm(move_points(gap, brain_points(read_image(folder / "pet.nii.gz"))), axis=0).mean() <= 2.6
    assert (result.quality.verdict, result.quality.method) == ("good", "hrnet")


def test_real_colour_slices(data):
    cases = ProtocolCases(data / "pet_mri" / "val", "pet", palette=data / "pet_mri" / "pet_palette.csv", most=20)
    method = hrnet_method(Registrar().model, "hybrid")
    assert summarise([measure(case, method(case)) for case in cases])["EPE"] < 3.5


def test_unknown_anatomy_stays_or_is_suspect(data):
    result = Registrar()(data / "volumes" / "thigh" / "mri.nii.gz", data / "volumes" / "thigh" / "pet.nii.gz")
    points = result.fixed.grid.points()
    assert not result.quality.is_good or np.linalg.norm(result.mapping(points) - points, axis=0).mean() < 3


@pytest.mark.parametrize("name", ["case-11.nii.gz", "case-21.nii.gz"])
def test_a_real_patient_is_good_and_another_patients_spect_is_not(data, name):
    fixed, moving = (data / "spect_mri" / "val" / side for side in ("fixed", "moving"))
    own = Registrar(fallback=False)(fixed / name, moving / name).quality
    assert own.is_good
    assert 0.7 < own.expected_error_mm < 3
    assert not Registrar(fallback=False)(fixed / name, moving / "case-03.nii.gz").quality.is_good
