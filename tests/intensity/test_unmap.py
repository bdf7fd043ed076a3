import io

import numpy as np
import PIL.Image
import pytest
from matplotlib import colormaps

from monai_hrnet.intensity.pictures import activity_levels

MAPS = [
    "jet",
    "hot",
    "viridis",
    "turbo",
    "nipy_spectral",
    "inferno",
    "rainbow",
    "cubehelix",
    "hot_r",
    "Blues",
    "gray_r",
    "bone",
]


def correlation(colours, activity):
    return np.corrcoef(activity_levels(np.moveaxis(colours, -1, 0)).ravel(), activity.ravel())[0, 1]


@pytest.mark.parametrize("name", MAPS)
def test_activity_comes_back_from_any_colour_map(slices, name):
    activity = slices[0][1]
    assert correlation(colormaps[name](activity, bytes=True)[..., :3], activity) > 0.98


def test_jpeg_a_cut_edge_and_a_black_frame_do_no_harm(slices):
    activity = slices[0][1].copy()
    activity[170:] = 0
    colours = colormaps["jet"](activity, bytes=True)[..., :3]
    colours[:12] = colours[:, :12] = activity[:12] = activity[:, :12] = 0
    PIL.Image.fromarray(colours).save(buffer := io.BytesIO(), "JPEG", quality=85)
    assert correlation(np.asarray(PIL.Image.open(buffer)), activity) > 0.95
