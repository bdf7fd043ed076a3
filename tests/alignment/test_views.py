"""Photographs whose cameras see different parts of a scene."""

import numpy as np
import PIL.Image
import pytest
import rasterio

from monai_hrnet import register
from monai_hrnet.alignment import picture_aligner
from monai_hrnet.io.georeference import georeferenced_start
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from tests.support import landscape

pytestmark = pytest.mark.filterwarnings("error::monai_hrnet.SuspectResultWarning")

SCENE = landscape((400, 560))
MAP = rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)


def part_of(pixels, box, size):
    return np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.BILINEAR, box))


def write_geotiff(path, pixels, transform, crs="EPSG:32633", **tags):
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    with rasterio.open(path, "w", "GTiff", *planes.shape[::-1], dtype="uint8", crs=crs, transform=transform) as file:
        file.update_tags(**tags)
        file.write(planes)
    return path


@pytest.mark.parametrize("size", [(560, 400), (168, 120)])
@pytest.mark.parametrize("box", [(106, 76, 454, 324), (300, 20, 545, 195)])
def test_a_narrower_camera_is_found_at_any_scale_and_position(box, size):
    result = register(from_pixels(SCENE, ""), from_pixels(part_of(SCENE[..., 1], box, size), ""), task="rgb-nir")
    shares = np.array([[0.2, 0.2], [0.8, 0.3], [0.5, 0.8]])
    wanted = box[:2] + shares * np.subtract(box[2:], box[:2]) - 0.5
    np.testing.assert_allclose(result.apply_to_points(shares * size - 0.5), wanted, atol=1.5)
    assert "only that part is judged" in result.quality.notes[0]


def test_a_wider_camera_is_found():
    narrow = part_of(SCENE, (40, 150, 320, 350), (560, 400))
    result = register(from_pixels(narrow, ""), from_pixels(SCENE[..., 1], ""), task="rgb-nir")
    np.testing.assert_allclose(result.apply_to_points([[180, 250]]), [[280.5, 200.5]], atol=1.5)
    assert result.quality.notes == []


@pytest.mark.parametrize("angle", [97, 200])
def test_an_aerial_picture_may_have_any_turn(angle):
    turned = np.asarray(PIL.Image.fromarray(SCENE[..., 1]).rotate(angle, PIL.Image.BILINEAR))[70:-70, 150:-150]
    result = register(from_pixels(SCENE, ""), from_pixels(turned, ""), task="rgb-ir")
    assert (result.quality.motion.rotation_deg[0] + angle + 180) % 360 == pytest.approx(180, abs=1)


def test_searching_finds_nothing_good_in_another_scene():
    other = from_pixels(landscape((400, 560), seed=1)[..., 1], "")
    assert not Registrar(task="rgb-ir")(from_pixels(SCENE, ""), other).quality.is_good


def test_a_plain_pair_pays_for_no_search(monkeypatch):
    monkeypatch.delattr(picture_aligner, "ViewSearch")
    assert register(from_pixels(SCENE, ""), from_pixels(SCENE[..., 1], ""), task="rgb-nir").quality.is_good


def test_georeferencing_finds_a_tile_that_is_too_small_to_search_for(tmp_path):
    scene = landscape((900, 1100))
    tile = np.rot90(part_of(scene[..., 1], (800, 100, 1000, 300), (150, 150)))
    # Its stated place is 6 and 4 of the scene's pixels off.
    place = MAP @ rasterio.Affine(0, -4 / 3, 1006, 4 / 3, 0, 96)
    files = write_geotiff(tmp_path / "scene.tif", scene, MAP), write_geotiff(tmp_path / "tile.tif", tile, place)
    np.testing.assert_allclose(
        register(*files, task="rgb-ir").apply_to_points([[74.5, 74.5]]), [[899.5, 199.5]], atol=1
    )


@pytest.mark.parametrize("raster", ["Area", "Point"])
def test_a_georeferenced_start_is_where_gdal_puts_the_pixels(tmp_path, raster):
    place = MAP @ rasterio.Affine(3, 0, 40, 0, 2, 17)
    fixed = read_image(write_geotiff(tmp_path / "fixed.tif", SCENE, MAP))
    moving = read_image(write_geotiff(tmp_path / "moving.tif", SCENE, place, AREA_OR_POINT=raster))
    wanted = np.subtract((~place @ MAP) @ (100.5, 50.5), 0.5)
    np.testing.assert_allclose(-georeferenced_start(fixed, moving)(np.array([-100, -50, 0.0]))[:2], wanted, atol=1e-6)


def test_maps_in_two_coordinate_systems_give_no_start(tmp_path):
    fixed, moving = (read_image(write_geotiff(tmp_path / f"{n}.tif", SCENE, MAP, f"EPSG:3263{n}")) for n in (2, 3))
    assert georeferenced_start(fixed, moving) is None
    assert georeferenced_start(fixed, from_pixels(SCENE, "")) is None
