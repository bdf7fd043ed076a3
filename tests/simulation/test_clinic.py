import numpy as np
import pytest
import torch
from scipy.ndimage import center_of_mass

from monai_hrnet.geometry.flows import sample, warp
from monai_hrnet.geometry.misalignment import PROTOCOLS, draw_misalignment
from monai_hrnet.simulation.anatomy import Tissue
from monai_hrnet.simulation.fields import ellipsoid
from monai_hrnet.simulation.scanner import Acquisition, acquire
from monai_hrnet.simulation.tomography import back_project, project
from monai_hrnet.training.simulated_slices import _mirrored

BALL = ellipsoid((60, 70, 40), (28, 37, 20), (22, 22, 16)) < 1
TISSUE = (BALL * np.uint8(Tissue.CORTEX)).repeat(2, 0).repeat(2, 1).repeat(2, 2)
MIDDLE, RIM = (slice(24, 33), slice(33, 42), 20), (slice(9, 12), 37, 20)


def scan(**settings):
    return acquire(BALL.astype(np.float32), TISSUE, Acquisition(**settings), np.random.RandomState(0))


def test_back_projection_undoes_projection():
    rebuilt = back_project(project(BALL.astype(np.float32), 64), BALL.shape)
    assert rebuilt[MIDDLE].mean() == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(center_of_mass(rebuilt > 0.5), center_of_mass(BALL), atol=0.05)


@pytest.mark.parametrize("back_projected", [False, True])
def test_noise_has_the_strength_that_was_asked_for(back_projected):
    noisy, clean = (scan(noise=noise, back_projected=back_projected) for noise in (0.2, 0))
    assert (noisy - clean)[BALL].std() / clean[BALL].mean() == pytest.approx(0.2, rel=0.02)
    assert (noisy.min() < 0) == back_projected


def test_without_attenuation_correction_the_rim_is_brighter_than_the_middle():
    corrected, uncorrected = (scan(noise=0, attenuated=attenuated) for attenuated in (False, True))
    assert corrected[RIM].mean() < corrected[MIDDLE].mean()
    assert uncorrected[RIM].mean() > 1.1 * uncorrected[MIDDLE].mean()


def test_a_binding_map_is_empty_outside_the_brain():
    values = scan(fwhm_mm=14, binding_map=True)
    assert values[MIDDLE].min() > 0
    assert not values[ellipsoid(BALL.shape, (28, 37, 20), (26, 26, 20)) > 1].any()


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_sample_keeps_a_true_flow(slices, axis):
    drawn = draw_misalignment(np.random.RandomState(0), PROTOCOLS["hybrid"], (256, 256))
    aligned = torch.from_numpy(slices[0][1].astype(np.float32))[None, None]
    echo = _mirrored({"image": torch.cat([aligned, sample(aligned, drawn.source)], 1)[0], "flow": drawn.flow[0]}, axis)
    assert (warp(echo["image"][None, 1:], echo["flow"][None]) - echo["image"][:1]).abs().mean() < 0.5
