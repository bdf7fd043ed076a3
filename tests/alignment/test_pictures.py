import imagecodecs
import numpy as np
import PIL.Image
import pytest
import rasterio
import SimpleITK as sitk
import torch
from matplotlib import colormaps
from monai.transforms import LoadImage

from monai_hrnet import SuspectResultWarning, load_result, register
from monai_hrnet.geometry.flows import pixel_grid
from monai_hrnet.io.pictures import from_pixels, to_pixels
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from tests.support import landscape, misaligned, nifti, picture_error, save_picture

pytestmark = pytest.mark.filterwarnings("error::monai_hrnet.SuspectResultWarning")


@pytest.fixture
def pair(slices, tmp_path):
    """The MRI's path, the moved PET, the true flow and the brain."""
    mri, pet = slices[0]
    return save_picture(tmp_path / "mri.png", mri), *misaligned(pet), pet > 70


def write_as(kind, folder, pet):
    colours = colormaps["jet"](pet, bytes=True)
    if kind == "exif.jpg":
        exif = PIL.Image.Exif()
        exif[0x0112] = 6
        return save_picture(folder / kind, np.rot90(colours[..., :3]), exif=exif, quality=95)
    if kind == "palette.png":
        picture = PIL.Image.fromarray(pet)
        picture.putpalette(colormaps["hot"](np.arange(256), bytes=True)[:, :3].tobytes())
        picture.save(folder / kind)
    elif kind == "deep_colour.png":
        (folder / kind).write_bytes(imagecodecs.png_encode(colours[..., :3].astype(np.uint16) * 250))
    else:
        deep = pet.astype(np.uint16) * 200
        save_picture(
            folder / kind,
            {"grey": pet, "white": 255 - pet, "rgba": colours, "deep": deep, "float": pet / np.float32(30)}[
                kind.split(".")[0]
            ],
        )
    return folder / kind


@pytest.mark.parametrize(
    ("kind", "dtype", "channels"),
    [
        ("grey.png", np.uint8, 1),
        ("white.png", np.uint8, 1),
        ("rgba.png", np.uint8, 4),
        ("palette.png", np.uint8, 3),
        ("exif.jpg", np.uint8, 3),
        ("deep.png", np.uint16, 1),
        ("deep.tif", np.uint16, 1),
        ("deep_colour.png", np.uint16, 3),
        ("float.tif", np.float32, 1),
    ],
)
def test_each_kind_of_picture_keeps_its_depth_and_colour(pair, tmp_path, kind, dtype, channels):
    mri, pet, flow, brain = pair
    result = register(mri, write_as(kind, tmp_path, pet))
    assert picture_error(result, flow, brain) < 2
    (path,) = result.save(tmp_path / "o").glob("registered.*")
    pixels = np.atleast_3d(to_pixels(read_image(path)))
    assert (pixels.shape, pixels.dtype, path.suffix == ".tif") == ((256, 256, channels), dtype, kind.endswith("tif"))
    assert pixels.max() == pytest.approx(to_pixels(result.moving).max(), rel=0.05)


@pytest.mark.parametrize("transform", ["rigid", "affine", "hybrid"])
def test_simpleitk_reproduces_a_pictures_result(slices, tmp_path, transform):
    mri, pet = slices[0]
    paths = (
        save_picture(tmp_path / "f.png", mri[3:, 20:-9]),
        save_picture(tmp_path / "m.png", np.roll(pet, 9, 1)[3:, 20:-9]),
    )
    folder = register(*paths, transform).save(tmp_path / "o")
    if transform == "hybrid":
        exported = sitk.DisplacementFieldTransform(
            sitk.ReadImage(folder / "displacement.nii.gz", sitk.sitkVectorFloat64)
        )
    else:
        exported = sitk.ReadTransform(folder / "transform.tfm")
        assert not (folder / "displacement.nii.gz").exists()
    np.testing.assert_allclose(exported.TransformPoint((110.0, 120.0)), (119, 120), atol=1.5)
    np.testing.assert_allclose(
        load_result(folder).apply_to_points([[110, 120]], inverse=True)[0],
        exported.TransformPoint((110.0, 120.0)),
        atol=1e-3,
    )
    theirs = sitk.Resample(sitk.ReadImage(paths[1], sitk.sitkFloat32), sitk.ReadImage(paths[0]), exported)
    assert np.abs(sitk.GetArrayFromImage(theirs) - to_pixels(read_image(folder / "registered.png"))).max() < 0.51


@pytest.mark.parametrize("size", [(128, 128), (301, 301), (200, 150)])
def test_a_resized_pet(pair, size):
    mri, pet, flow, brain = pair
    result = register(mri, from_pixels(np.asarray(PIL.Image.fromarray(pet).resize(size)), "pet"))
    grid = pixel_grid((256, 256))
    wanted = (grid + flow + 0.5) * torch.tensor(size[::-1]).view(1, 2, 1, 1) / 256 - 0.5 - grid
    assert picture_error(result, wanted, brain) < 2.2 * max(size) / 256
    assert result.registered.shape == (1, 256, 256)


def test_a_cropped_pet(pair):
    mri, pet, flow, brain = pair
    assert (
        picture_error(
            register(mri, from_pixels(pet[10:, 31:-20], "pet")), flow - torch.tensor([10, 31]).view(1, 2, 1, 1), brain
        )
        < 2
    )


def test_a_small_head_in_a_large_picture(slices):
    mri, pet = slices[0]
    moved, flow = misaligned(pet)
    result = register(*(from_pixels(np.pad(picture, (100, 400)), "") for picture in (mri, moved)))
    assert (
        picture_error(result, torch.nn.functional.pad(flow, (100, 400, 100, 400)), np.pad(pet > 70, (100, 400))) < 2.5
    )


def test_a_nifti_slice_is_registered_in_its_own_space(slices, tmp_path):
    mri, pet = (nifti(picture[:, None].astype(np.float32), np.diag([0.9, 3, 0.9, 1])) for picture in slices[0])
    result = register(mri, nifti(np.roll(pet.get_fdata(), 10, 0), pet.affine).slicer[::-2, :, ::2], "rigid")
    np.testing.assert_allclose(result.mapping(np.array([115.0, 0, 115])), (124, 0, 115), atol=1)
    assert read_image(result.save(tmp_path / "o") / "registered.nii.gz").grid.matches(result.fixed.grid)


def test_monais_loaded_pictures_give_the_same_result(pair, tmp_path):
    paths = pair[0], write_as("rgba.png", tmp_path, pair[1])
    from_files = register(*paths).registered
    for load in (LoadImage(), LoadImage(ensure_channel_first=True)):
        np.testing.assert_allclose(register(*map(load, paths)).registered, from_files, atol=0.51)


@pytest.mark.parametrize("other", ["another plane", "noise", "swapped"])
def test_pictures_that_dont_belong_together_are_suspect(slices, other):
    noise = np.random.RandomState(0).randint(0, 255, (256, 256), np.uint8)
    pictures = {
        "another plane": (slices[0][0], slices[4][1]),
        "noise": (slices[0][0], noise),
        "swapped": slices[0][::-1],
    }[other]
    with pytest.warns(SuspectResultWarning, match="order" if other == "swapped" else "suspect"):
        register(*(from_pixels(picture, "") for picture in pictures))


def test_a_slice_that_the_plain_start_misses_is_found_from_a_turn(slices):
    mri, pet = slices[0]
    turned = np.asarray(PIL.Image.fromarray(pet).rotate(62, PIL.Image.BILINEAR))
    quality = register(from_pixels(mri, ""), from_pixels(turned, "")).quality
    assert abs(quality.motion.rotation_deg[0]) == pytest.approx(62, abs=2)


def test_the_expected_error_is_in_the_pictures_own_pixels_and_counts_a_missing_warp(pair):
    mri, pet, flow, brain = pair
    result = register(mri, from_pixels(pet, "pet"))
    assert picture_error(result, flow, brain) < result.quality.expected_error_px < 4
    doubled = (from_pixels(to_pixels(image).repeat(2, 0).repeat(2, 1), "") for image in (result.fixed, result.moving))
    assert register(*doubled).quality.expected_error_px == pytest.approx(2 * result.quality.expected_error_px, rel=0.2)
    rigid = Registrar("rigid")(mri, result.moving)
    assert rigid.quality.expected_error_px > 0.9 * picture_error(rigid, flow, brain) > 3


def test_photographs_without_their_task_are_never_good():
    colours = landscape((256, 256))
    with pytest.warns(SuspectResultWarning, match="--task"):
        register(from_pixels(colours, "rgb"), from_pixels(colours[..., 1], "grey"))


@pytest.mark.parametrize("task", ["rgb-nir", "rgb-tir", "rgb-ir", "rgb-sar"])
def test_each_rgb_task_aligns_a_grey_copy(task):
    colours = landscape((256, 256))
    moved, flow = misaligned(colours[..., 1])
    result = register(from_pixels(colours, "rgb"), from_pixels(moved, "grey"), task=task)
    assert picture_error(result, flow, np.pad(np.ones((180, 180), bool), 38)) < 1.5


def test_a_large_geotiff_is_refined_without_seams_and_keeps_its_place(tmp_path):
    colours = landscape((700, 900))
    moved, flow = misaligned(colours[..., 1].astype(np.uint16) * 257)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(tmp_path / "rgb.tif", "w", "GTiff", 900, 700, 3, dtype="uint8", compress="lzw", **place) as file:
        file.write(np.moveaxis(colours, 2, 0))
    result = register(tmp_path / "rgb.tif", save_picture(tmp_path / "nir.png", moved), task="rgb-nir")
    assert picture_error(result, flow, np.pad(np.ones((440, 640), bool), 130)) < 0.7
    assert np.abs(np.diff(result.mapping.displacement(result.fixed.grid)[:, 130:-130, 130:-130], 2, axis=1)).max() < 0.2
    folder = result.save(tmp_path / "o")
    with rasterio.open(folder / "registered.tif") as file:
        assert (file.crs, file.transform, file.dtypes) == (place["crs"], place["transform"], ("uint16",))
    assert [tag[0] for tag in load_result(folder).fixed.geo_tags] == [tag[0] for tag in result.fixed.geo_tags]
