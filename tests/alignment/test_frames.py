"""Head motion in dynamic scans whose contrast changes as real tracers' does."""

from dataclasses import replace

import nitransforms as nt
import numpy as np
import pytest

from monai_hrnet import load_result, regional_uptake, register
from monai_hrnet.alignment.frames.motion import estimate_motion
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.io.image import Image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.dynamic import dynamic_case
from monai_hrnet.simulation.kinetics import frame_means
from monai_hrnet.transforms import RegisterPaird
from tests.support import read_rows, values_of

DURATIONS_S = (10, 50, 60, 180, 300, 600, 600, 900, 900)
STILL = {"drift_mm": 0, "jump_mm": 0}

pytestmark = pytest.mark.filterwarnings("error::monai_hrnet.SuspectResultWarning")


@pytest.fixture(scope="module")
def moving(head):
    return dynamic_case(head, 1, durations_s=DURATIONS_S)


@pytest.fixture(scope="module")
def corrected(scene, moving):
    return register(scene.mri, moving.pet, output_grid="pet")


@pytest.fixture(scope="module")
def folder(corrected, tmp_path_factory):
    return corrected.save(tmp_path_factory.mktemp("dynamic") / "out")


def with_frames(pet, frames):
    return Image.from_frames("the PET", pet.grid, frames, sidecar=pet.sidecar)


def test_the_kinetics_change_the_contrast():
    edges = np.array([60, 120, 3000, 3600])
    ratios = frame_means("raclopride", "striatum", edges) / frame_means("raclopride", "cerebellum", edges)
    assert ratios[0] < 1.5 < 3.5 < ratios[2]
    assert np.diff(frame_means("fdg", "cortex", edges)).min() > 0


def test_each_frame_is_aligned_with_the_mri(moving, corrected):
    assert moving.motion_error_mm([np.eye(4)] * len(DURATIONS_S)) > 2
    assert moving.motion_error_mm([one.matrix for one in corrected.frame_mappings]) < 0.2
    gap = corrected.frame_mappings[-1].matrix - moving.truths[-1]
    assert np.linalg.norm(move_points(gap, moving.brain), axis=0).mean() < 0.6


def test_an_empty_frame_takes_its_neighbours_pose_and_is_marked(corrected, folder):
    assert corrected.frame_mappings[0] is corrected.frame_mappings[1]
    rows = read_rows(folder / "motion.tsv")
    assert [row["measured"] for row in rows] == list("011111111")
    assert rows[0]["framewise_displacement"] == "n/a"
    steps = np.abs(np.diff([[float(row[key]) for key in list(row)[:6]] for row in rows], axis=0)) @ np.repeat(
        [1, 50], 3
    )
    np.testing.assert_allclose([float(row["framewise_displacement"]) for row in rows[1:]], steps, atol=1e-3)
    assert steps.max() > 6
    assert (folder / "report.html").read_text().count("<polyline") == 6


def test_every_user_of_a_result_knows_the_frames(scene, moving, corrected, folder):
    matrices = [one.matrix for one in corrected.frame_mappings]
    np.testing.assert_allclose(nt.linear.load(folder / "frames.tfm", fmt="itk").matrix, matrices, atol=1e-3)
    late = values_of(folder / "registered.nii.gz")[..., [4, 8]].reshape(-1, 2)
    uncorrected = Registrar(output_grid="pet", motion_correction=False)(scene.mri, moving.pet)
    assert np.corrcoef(late.T)[0, 1] > np.corrcoef(uncorrected.registered.numpy()[[4, 8]].reshape(2, -1))[0, 1] + 0.02
    assert "motion correction is off" in uncorrected.quality.reasons[0]
    item = RegisterPaird()({"fixed": scene.mri, "moving": moving.pet})
    np.testing.assert_allclose(item["frame_transforms"], matrices)
    np.testing.assert_allclose(load_result(folder).apply(moving.pet), item["registered"], atol=1e-2)


def test_regional_curves_are_those_of_a_still_head(scene, head, aseg, folder, tmp_path):
    still = register(scene.mri, dynamic_case(head, 1, durations_s=DURATIONS_S, **STILL).pet, output_grid="header")
    ours, wanted = (
        [row["mean"] for row in regional_uptake(one, aseg) if row["label"] in (3, 8, 11, 50) and row["frame"] > 3]
        for one in (folder, still.save(tmp_path / "o"))
    )
    np.testing.assert_allclose(ours, wanted, rtol=0.04)


@pytest.mark.parametrize("tracer", ["raclopride", "fdg"])
def test_a_still_head_stays_still_in_harsh_noise(head, tracer):
    case = dynamic_case(head, 2, tracer, noise=3, durations_s=DURATIONS_S, **STILL)
    motion = estimate_motion(case.pet)
    assert case.motion_error_mm(motion.matrices) < 0.25
    assert not motion.doubt


def test_a_large_jump_is_followed(head):
    case = dynamic_case(head, 3, "pib", jump_mm=25, durations_s=DURATIONS_S)
    assert case.motion_error_mm(estimate_motion(case.pet).matrices) < 0.4


def test_a_frame_that_fits_no_other_is_suspect(moving):
    frames = list(moving.pet.frames())
    frames[6] = frames[6][:, ::-1, ::-1]
    motion = estimate_motion(with_frames(moving.pet, frames))
    assert "Frame 7" in motion.doubt
    assert (
        replace(moving, truths=[*moving.truths[:6], moving.truths[5], *moving.truths[7:]]).motion_error_mm(
            motion.matrices
        )
        < 1
    )


def test_frames_of_noise_alone_are_suspect_and_are_not_moved(moving):
    random = np.random.default_rng(0)
    frames = [
        frame + 300 * moving.pet.reference.std() * random.standard_normal(frame.shape, np.float32)
        for frame in moving.pet.frames()
    ]
    motion = estimate_motion(with_frames(moving.pet, frames))
    assert "noisy" in motion.doubt
    assert not motion.moved
