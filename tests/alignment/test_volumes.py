"""Volumes as users bring them. "The same result" is within 0.5 mm over the brain."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d, map_coordinates

from monai_hrnet import SuspectResultWarning, register
from monai_hrnet.alignment import align, volume_search
from monai_hrnet.alignment.quality import UNRELATED
from monai_hrnet.geometry.grid import Grid, move_points, translation, upright_grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import rigid_matrix
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import HEAD_GRID, scan_pet, volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.mri import simulate_mri
from monai_hrnet.simulation.pet import tracer_activity
from monai_hrnet.simulation.phantom import phantom_anatomy
from monai_hrnet.simulation.scanner import Acquisition, acquire
from tests.dicom_series import write_series
from tests.support import ball, grid_of, nifti, regridded, values_of

pytestmark = pytest.mark.filterwarnings("error::monai_hrnet.SuspectResultWarning")


def suspect(*pair, **options):
    with pytest.warns(SuspectResultWarning):
        return register(*pair, **options)


def test_a_volume_is_registered_rigidly_on_the_mris_grid(scene, result):
    assert scene.distance(PointMapping(np.eye(4))) > 10
    assert scene.distance(result.mapping) < 0.5
    assert (result.quality.verdict, result.quality.method) == ("good", "hrnet")
    assert result.registered.shape == (1, *scene.mri.shape)
    np.testing.assert_allclose(result.registered.affine, scene.mri.affine)
    assert result.mapping.stretch() == pytest.approx(1)


@pytest.mark.parametrize("code", ["LPS", "ASL"])
def test_axis_order_changes_nothing_and_left_stays_left(scene, result, code):
    spot = np.array([-40, 0, 10])
    pet = scene.pet_with(values_of(scene.pet) + np.float32(3) * ball(scene.pet, move_points(scene.truth, spot), 5))
    orientations = nib.orientations
    found = register(
        scene.mri,
        pet.as_reoriented(orientations.ornt_transform(nib.io_orientation(pet.affine), orientations.axcodes2ornt(code))),
    )
    assert scene.distance(found.mapping, result.mapping.matrix) < 0.5
    hot = np.argwhere(found.registered[0].numpy() > 2.5).mean(0)
    np.testing.assert_allclose(move_points(scene.mri.affine, hot), spot, atol=1.5)


def test_a_far_origin_changes_nothing(scene, result):
    far = translation(np.array([150, -150, 150]))
    found = register(scene.mri, nifti(values_of(scene.pet), far @ scene.pet.affine))
    assert scene.distance(found.mapping, far @ result.mapping.matrix) < 0.5


@pytest.mark.parametrize("shear", [0, 0.15])
def test_an_oblique_mri_with_thick_slices(scene, shear, tmp_path):
    pose = rigid_matrix(np.array([15, -8, 10]), np.zeros(3), np.zeros(3))
    pose[0] += shear * pose[2]
    grid = Grid((200, 200, 26), pose @ upright_grid(np.zeros(3), (200, 200, 26), np.array([1, 1.2, 7])).voxel_to_world)
    mri = regridded(nifti(gaussian_filter1d(values_of(scene.mri), 1.5, axis=2), scene.mri.affine), grid)
    found = register(mri, scene.pet)
    assert scene.distance(found.mapping) < 1
    np.testing.assert_allclose(nib.load(found.save(tmp_path / "o") / "registered.nii.gz").affine, mri.affine, atol=1e-4)


@pytest.mark.parametrize("change", ["nan", "negative", "offset", "hot voxel", "becquerels"])
def test_odd_values_change_nothing_and_are_kept(scene, result, change):
    values = values_of(scene.pet).copy()
    if change == "hot voxel":
        values[60, 60, 50] = 1000 * values.max()
    elif change in ("nan", "negative"):
        values[values < 0.02] = np.nan if change == "nan" else -50
    else:
        values = values * 20000 - 50 * (change == "offset")
    found = register(scene.mri, scene.pet_with(values))
    assert scene.distance(found.mapping, result.mapping.matrix) < 0.5
    registered = found.registered.numpy()
    assert np.isfinite(registered).all()
    if change == "negative":
        assert registered.min() == pytest.approx(-50)
    if change == "becquerels":
        assert registered.max() == pytest.approx(20000 * result.registered.max().item(), rel=0.02)


def test_a_long_hot_neck(scene):
    tall = Grid((128, 128, 150), scene.pet.affine @ translation(np.array([0, 0, -60])))
    pet = regridded(scene.pet, tall)
    x, y, z = move_points(np.linalg.inv(scene.truth), tall.points())
    values = np.where((np.hypot(x, y + 10) < 55) & (z < -85) & (z > -235), np.float32(1.5), values_of(pet))
    assert scene.distance(register(scene.mri, nifti(values, pet.affine)).mapping) < 2


def test_the_top_of_the_pet_missing_is_registered_and_reported(scene):
    found = register(scene.mri, scene.pet.slicer[:, :, :63])
    assert scene.distance(found.mapping) < 2
    assert "at the top" in found.quality.notes[0]


@pytest.mark.parametrize(("contrast", "stripped"), [("t2", False), ("t1", True)])
def test_other_mris(scene, head, contrast, stripped):
    mri = nifti(simulate_mri(head, np.random.RandomState(0), contrast, stripped), HEAD_GRID.voxel_to_world)
    assert scene.distance(register(mri, scene.pet).mapping) < 2


def test_an_aligned_pair_stays(scene):
    found = register(scene.mri, nifti(values_of(scene.pet), np.linalg.inv(scene.truth) @ scene.pet.affine))
    assert scene.distance(found.mapping, np.eye(4)) < 0.5


def test_dicom_gives_the_same_result_and_no_identifier(scene, result, tmp_path):
    write_series(tmp_path / "pet", [values_of(scene.pet) * 10000], scene.pet.affine)
    found = register(scene.mri, tmp_path / "pet")
    assert scene.distance(found.mapping, result.mapping.matrix) < 0.5
    for path in found.save(tmp_path / "o").iterdir():
        assert b"secret" not in nib.openers.Opener(path).read().lower()


def test_affine_finds_a_wrong_voxel_size_that_rigid_flags(scene):
    grown = np.diag([1.08, 1.08, 1.08, 1])
    pet = nifti(values_of(scene.pet), grown @ scene.pet.affine)
    assert any("voxel sizes" in reason for reason in suspect(scene.mri, pet, fallback=False).quality.reasons)
    assert scene.distance(register(scene.mri, pet, "affine").mapping, grown @ scene.truth) < 1.2


def test_hybrid_keeps_a_lesions_volume(scene):
    lesion = ball(scene.pet, move_points(scene.truth, np.array([30, 10, 20])), 12).astype(np.float32)
    found = register(scene.mri, scene.pet_with(values_of(scene.pet) + 2 * lesion), "hybrid")
    assert found.apply(scene.pet_with(lesion)).sum().item() * 1.5**3 == pytest.approx(lesion.sum() * 9.6, rel=0.05)
    assert found.mapping.folding() == 0
    field = found.mapping.displacement(grid_of(scene.mri))
    assert max(np.abs(np.diff(field, 2, axis)).max() for axis in (1, 2, 3)) < 0.05


def test_hybrid_takes_out_a_smooth_warp(scene):
    def bent(points):
        return points + np.stack([4 * np.sin(points[1] / 40), 0 * points[0], 0 * points[0]])

    grid = grid_of(scene.pet)
    pet = scene.pet_with(
        map_coordinates(values_of(scene.pet), move_points(grid.world_to_voxel, bent(grid.points())), order=1)
    )
    errors = [
        np.linalg.norm(
            bent(Registrar(kind, fallback=False)(scene.mri, pet).mapping(scene.brain))
            - move_points(scene.truth, scene.brain),
            axis=0,
        ).mean()
        for kind in ("rigid", "hybrid")
    ]
    assert errors[1] < 0.8 * errors[0]


def test_one_plane_moves_only_in_that_plane(scene, tmp_path):
    turn = rigid_matrix(np.array([0, 0, 9]), np.array([12, -7, 0]), np.zeros(3))
    found = register(
        scene.mri, nifti(values_of(scene.pet), turn @ np.linalg.inv(scene.truth) @ scene.pet.affine), plane="axial"
    )
    assert scene.distance(found.mapping, turn) < 1
    np.testing.assert_allclose(found.mapping(scene.brain)[2], scene.brain[2], atol=1e-4)
    names = {path.name for path in found.save(tmp_path / "o").iterdir()}
    assert "displacement.nii.gz" in names
    assert "transform.tfm" not in names


def test_dynamic_frames_share_one_transform_and_keep_their_timing(scene, result, tmp_path):
    scene.pet_with(values_of(scene.pet)[..., None] * np.float32([1, 2, 4])).to_filename(tmp_path / "pet.nii")
    sidecar = {
        "FrameTimesStart": [0, 60, 120],
        "FrameDuration": [60, 60, 180],
        "Units": "Bq/mL",
        "ImageDecayCorrected": True,
    }
    (tmp_path / "pet.json").write_text(json.dumps(sidecar | {"InstitutionName": "x"}))
    folder = register(scene.mri, tmp_path / "pet.nii").save(tmp_path / "o")
    np.testing.assert_allclose(
        values_of(folder / "registered.nii.gz"), result.registered[0].numpy()[..., None] * [1, 2, 4], atol=0.02
    )
    assert json.loads((folder / "registered.json").read_text()) == sidecar


@pytest.mark.parametrize("off_mm", [0, 1.5, 3.5, 15])
def test_the_expected_error_follows_the_error(scene, result, off_mm):
    model, start = Registrar().model, PointMapping(scene.truth @ translation(np.array([0, off_mm, 0])))
    found = align(model.network, result.fixed, result.moving, replace(model.settings, start=start, keep_start=True))
    assert found.mapping is start
    assert off_mm - 0.2 < found.quality.expected_error_mm < off_mm + 1
    assert found.quality.is_good == (off_mm < 3)


@pytest.mark.parametrize("angles", [(0, 90, 0), (0, 0, 180), (180, 0, 0), (-130, 50, 75)])
def test_any_pose_is_found(scene, angles):
    turn = rigid_matrix(np.array(angles), np.zeros(3), np.zeros(3))
    found = register(scene.mri, nifti(values_of(scene.pet), turn @ scene.pet.affine))
    assert scene.distance(found.mapping, turn @ scene.truth) < 1


def test_an_mri_on_its_side_is_aligned_and_still_tells_a_mirror(scene):
    turn = rigid_matrix(np.array([0, 90, 0]), np.zeros(3), np.zeros(3))
    mri = nifti(values_of(scene.mri), turn @ scene.mri.affine)
    found = register(mri, scene.pet)
    assert scene.distance(PointMapping(found.mapping.matrix @ turn)) < 1
    assert "swapped" in suspect(mri, nifti(values_of(scene.pet)[::-1], scene.pet.affine)).quality.reasons[0]


def test_an_ordinary_pair_pays_for_no_search(scene, monkeypatch):
    monkeypatch.delattr(volume_search, "any_pose_starts")
    monkeypatch.delattr(volume_search, "upright_starts")
    assert register(scene.mri, scene.pet).quality.expected_error_mm < 1


@pytest.mark.parametrize(
    "scan",
    [
        Acquisition(fwhm_mm=14, noise=0.06),
        Acquisition(noise=0.35),
        Acquisition(noise=0.15, back_projected=True),
        Acquisition(attenuated=True),
        Acquisition(binding_map=True),
    ],
    ids=["SPECT", "an early frame", "back-projected", "not corrected for attenuation", "a binding map"],
)
def test_clinical_scans_are_good_and_within_their_bound(scene, head, scan):
    random = np.random.RandomState(0)
    activity = acquire(tracer_activity(head.tissue, random, "fdg", foci=False), head.tissue, scan, random)
    found = register(scene.mri, scan_pet(activity, scene.truth))
    assert scene.distance(found.mapping) < found.quality.expected_error_mm + 0.3


@pytest.fixture(scope="module")
def stranger():
    return volume_case(draw_head(phantom_anatomy(7), np.random.RandomState(2)), seed=1).pet


@pytest.mark.parametrize("options", [{"transform": "affine"}, {"transform": "hybrid"}, {"plane": "axial"}], ids=str)
def test_no_warp_lets_a_stranger_pass(head, stranger, options):
    stripped = nifti(simulate_mri(head, np.random.RandomState(0), stripped=True), HEAD_GRID.voxel_to_world)
    quality = suspect(stripped, stranger, fallback=False, **options).quality
    assert quality.reasons == [UNRELATED]
    assert quality.expected_error_mm > 20


def test_another_persons_pet_is_suspect_whatever_is_tried(scene, stranger):
    tried = suspect(scene.mri, stranger).quality.tried
    assert {"hrnet", "header", "mutual information"} <= {attempt.method for attempt in tried}


def test_a_fallback_that_passes_is_used_and_named(scene, monkeypatch):
    upside_down = scene.truth @ rigid_matrix(np.array([180, 0, 0]), np.zeros(3), np.zeros(3))
    monkeypatch.setattr(volume_search.VolumeSearch, "search", lambda search, _: search.from_start(upside_down))
    found = register(scene.mri, scene.pet)
    assert "mutual information" in found.quality.method
    assert scene.distance(found.mapping) < 1


@pytest.mark.parametrize(
    ("axis", "named", "options"),
    [
        (0, "left and right", {}),
        (0, "left and right", {"transform": "hybrid"}),
        (0, "left and right", {"plane": "axial"}),
        (1, "front and back", {}),
    ],
)
def test_a_mirrored_pet_is_named(scene, axis, named, options):
    mirrored = nifti(np.flip(values_of(scene.pet), axis), scene.pet.affine)
    assert named in suspect(scene.mri, mirrored, **options).quality.reasons[0]


def test_voxel_sizes_in_centimetres_are_named(scene):
    pet = nifti(values_of(scene.pet), np.diag([0.1, 0.1, 0.1, 1]) @ scene.pet.affine)
    assert "centimetres" in suspect(scene.mri, pet).quality.reasons[0]


def test_negative_values_stored_as_unsigned_are_named(scene):
    noisy = 5000 * values_of(scene.pet) + np.random.RandomState(0).normal(0, 50, scene.pet.shape)
    pet = scene.pet_with(noisy.astype(np.int16).view(np.uint16))
    assert "uint16" in suspect(scene.mri, pet).quality.reasons[0]


def test_the_wrong_order_is_named(scene):
    reason = suspect(scene.pet, scene.mri).quality.reasons[0]
    assert "order" in reason
    assert "apply --inverse" in reason
