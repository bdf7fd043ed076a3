import numpy as np
import pytest
from scipy import ndimage

from monai_hrnet.geometry.filters import blur, shrink
from monai_hrnet.geometry.fits import fit_from_slices, fit_in_plane
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import Field, PointMapping, Resampler
from monai_hrnet.geometry.misalignment import rigid_matrix
from tests.support import random_grid

SEEDS = range(4)


def random_mapping(random):
    grid = random_grid(random)
    residual = ndimage.gaussian_filter(random.randn(3, *grid.shape), (0, 2, 2, 2)) * 4
    matrix = rigid_matrix(random.uniform(-20, 20, 3), random.uniform(-2, 2, 3), np.zeros(3))
    return PointMapping(matrix, Field(residual.astype(np.float32), grid))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", SEEDS)
def test_resampling_matches_scipy(seed, order):
    random = np.random.RandomState(seed)
    mapping, source, target = random_mapping(random), random_grid(random), random_grid(random, (9, 8, 7))
    volume = np.asarray(random.rand(*source.shape), order=order)
    values, inside = Resampler(mapping, source, target)(volume)
    indices = move_points(source.world_to_voxel, mapping(target.points()))
    np.testing.assert_array_equal(inside, source.contains(mapping(target.points())))
    np.testing.assert_allclose(
        values, inside * ndimage.map_coordinates(volume, indices, order=1, mode="nearest"), atol=1e-4
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_preimage_and_the_displacement_agree_with_the_mapping(seed):
    random = np.random.RandomState(seed)
    mapping, grid = random_mapping(random), random_grid(random)
    points = grid.points()
    np.testing.assert_allclose(mapping.preimage(mapping(points)), points, atol=0.01)
    np.testing.assert_allclose(points + mapping.displacement(grid), mapping(points), atol=1e-3)


def test_folding_is_found():
    mapping = random_mapping(np.random.RandomState(0))
    assert mapping.folding() == 0
    assert PointMapping(mapping.matrix, Field(mapping.residual.vectors * 30, mapping.residual.grid)).folding() > 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_three_planes_give_a_3d_motion_despite_outliers(seed):
    random = np.random.RandomState(seed)
    truth = rigid_matrix(random.uniform(-2, 2, 3), random.uniform(-3, 3, 3), np.zeros(3))
    points = random.uniform(-70, 70, (900, 3))
    axes = np.array([np.delete(np.eye(3), n % 3, 0) for n in range(900)])
    shifts = (axes @ (move_points(truth, points.T).T - points)[..., None])[..., 0]
    shifts[:90] += 20
    motion, _ = fit_from_slices(points, axes, shifts, np.ones(900))
    assert np.abs(move_points(motion - truth, points.T)).max() < 0.25


@pytest.mark.parametrize("rigid", [True, False])
def test_a_flat_fit_is_exact(rigid):
    truth = rigid_matrix(np.array([0, 0, 140]), np.array([3, -8, 0]), np.zeros(3)) @ np.diag(
        [1 if rigid else 1.2, 1, 1, 1]
    )
    points = np.random.RandomState(0).randn(3, 50) * [[9], [9], [0]]
    np.testing.assert_allclose(fit_in_plane(points, move_points(truth, points), np.ones(50), rigid), truth, atol=1e-6)


def test_filters_match_their_plain_versions():
    volume = np.random.RandomState(0).rand(9, 12, 14)
    for part in (volume, np.asfortranarray(volume), volume[..., :1]):
        plain = ndimage.gaussian_filter(part, (1, 2, 0.5), mode="nearest", truncate=3)
        np.testing.assert_allclose(blur(part, (1, 2, 0.5)), plain, atol=1e-5)
    np.testing.assert_allclose(shrink(volume, (2, 3, 1)), volume[:8].reshape(4, 2, 4, 3, 14).mean((1, 3)), atol=1e-6)
