from dataclasses import replace

import numpy as np
import pytest

from monai_hrnet.alignment.asymmetry import Sides
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.midline import Plane, Symmetry
from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import rigid_matrix
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from tests.support import grid_of, nifti, values_of


@pytest.fixture(scope="module")
def mri(scene):
    return prepare_head(read_image(scene.mri), is_pet=False)


@pytest.fixture(scope="module")
def sides(mri):
    return Sides(mri, Symmetry(mri).midline())


def as_spect(pet):
    return prepare_head(read_image(nifti(blur(pet.reference, 2.2), pet.grid.voxel_to_world)), is_pet=True)


@pytest.mark.parametrize("angles", [(0, 0, 0), (10, -14, 17), (0, 90, 0), (50, 20, -70)])
def test_the_midline_is_found_however_the_head_lies(scene, angles):
    pose = rigid_matrix(np.array(angles), np.array([30, -8, 12]), np.zeros(3))
    found = Symmetry(prepare_head(read_image(nifti(values_of(scene.mri), pose @ scene.mri.affine)), False)).midline()
    gap = found.reflection @ pose - pose @ np.diag([-1, 1, 1, 1])
    assert np.linalg.norm(move_points(gap, scene.brain), axis=0).mean() < 3


def test_a_blurred_scan_matches_its_own_head_and_not_its_mirror_image(scene, mri, sides):
    pet = as_spect(read_image(scene.pet))
    assert sides.match(pet, scene.truth) > 0.3
    assert sides.match(pet, scene.truth @ Symmetry(mri).midline().reflection) < -0.3


def test_a_head_that_differs_only_in_its_folds_matches_by_chance_alone(sides):
    other = volume_case(draw_head(phantom_anatomy(7), np.random.RandomState(1), disease=0), seed=5)
    assert abs(sides.match(as_spect(other.pet), other.truth)) < 0.15


def test_a_plane_that_is_no_midline_gives_no_evidence(scene, mri):
    across, pet = Plane(np.array([0, 0, 1.0]), mri.centre, symmetry=0.4), as_spect(read_image(scene.pet))
    assert Sides(mri, across).match(pet, scene.truth) == 0
    assert Sides(mri, replace(across, symmetry=1)).match(pet, scene.truth) > 0.3


def test_a_symmetric_template_is_not_doubted_for_having_no_sides(scene):
    def symmetric(image, matrix):
        grid = read_image(scene.mri).grid
        values = Resampler(PointMapping(matrix), grid_of(image), grid)(values_of(image))[0]
        return nifti(values + values[::-1], grid.voxel_to_world)

    assert Registrar()(symmetric(scene.mri, np.eye(4)), symmetric(scene.pet, scene.truth)).quality.is_good
