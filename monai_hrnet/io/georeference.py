"""Where a GeoTIFF's pixels lie on its map."""

import numpy as np

from monai_hrnet.geometry.grid import translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image

_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _NUMBERS = 33550, 33922, 34264, 34735, 34736
_RASTER_TYPE, _GEOGRAPHIC, _PROJECTED = 1025, 2048, 3072
_PIXEL_IS_POINT, _USER_DEFINED = 2, 32767


def _georeference(image: Image) -> tuple[object, np.ndarray] | None:
    """What names its coordinate system, and the 4×4 matrix from its pixels' centres to that system."""
    tags = {code: value for code, _, _, value, _ in image.geo_tags}
    entries = np.reshape(tags.get(_KEYS, (0,) * 4), (-1, 4))[1:].tolist()
    keys = {key: value for key, place, _, value in entries if place == 0}
    matrix = np.eye(4)
    if _MATRIX in tags:
        matrix[:2, [0, 1, 3]] = np.reshape(tags[_MATRIX], (4, 4))[:2, [0, 1, 3]]
    elif _PIXEL_SCALE in tags and _TIE_POINTS in tags:
        (across, down, *_), (column, row, _, x, y, *_) = tags[_PIXEL_SCALE], tags[_TIE_POINTS]
        matrix[:2] = [across, 0, 0, x - column * across], [0, -down, 0, y + row * down]
    else:
        return None
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        return None
    if keys.pop(_RASTER_TYPE, None) != _PIXEL_IS_POINT:
        matrix = matrix @ translation(np.array([0.5, 0.5, 0]))
    code = keys.get(_PROJECTED, keys.get(_GEOGRAPHIC, _USER_DEFINED))
    return (keys, np.ravel(tags.get(_NUMBERS, ())).tolist()) if code == _USER_DEFINED else code, matrix


def georeferenced_start(fixed: Image, moving: Image) -> PointMapping | None:
    """The alignment that two GeoTIFFs state, if they are in one coordinate system."""
    first, second = _georeference(fixed), _georeference(moving)
    if first is None or second is None or first[0] != second[0]:
        return None
    return PointMapping(moving.grid.voxel_to_world @ np.linalg.inv(second[1]) @ first[1] @ fixed.grid.world_to_voxel)
