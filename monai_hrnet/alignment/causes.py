"""Why two volumes don't fit. A cause is named only when undoing it gives a fit that passes."""

import numpy as np

from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.judge import WRONG_ORDER
from monai_hrnet.alignment.volume_search import Fit, VolumeSearch
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image

_FLIPS = ("left and right", "front and back", "top and bottom")
_LEAST_STRETCH = 1.03  # an affine fit finds less than this in right pairs
_HEAD_MM = (100, 600)  # the sides that a scan of a head can have
_UINT16_SIGN = 2**15


def _mirror_cause(search: VolumeSearch, fit: Fit) -> str | None:
    if fit.mirrored is None or not search.is_mirrored(fit):
        return None
    flipped = _FLIPS[int(np.diag(fit.mirrored.matrix)[:3].argmin())]
    return f"The PET fits with {flipped} swapped; check the orientation in both headers."


def _size_cause(search: VolumeSearch, fit: Fit) -> str | None:
    affine = search.affine_fit(fit)
    stretch = PointMapping(affine.matrix).stretch()
    if stretch < _LEAST_STRETCH or not search.is_beyond_doubt(affine):
        return None
    return f"The heads fit once one is stretched by {stretch - 1:.0%}; check the voxel sizes."


def _repairs(image: Image) -> dict[str, tuple[np.ndarray, Grid]]:
    """The values and grid that the image would have, if it had each fault that it looks like having."""
    values, grid, repairs = image.reference, image.grid, {}
    side_mm = np.median(grid.spacing_mm * grid.shape)
    for unit, factor in (("centimetres", 10), ("metres", 1000)):
        if side_mm < _HEAD_MM[0] < factor * side_mm < _HEAD_MM[1]:
            scaled = Grid(grid.shape, np.diag([factor, factor, factor, 1]) @ grid.voxel_to_world)
            repairs[f"its voxel sizes are taken as {unit}, not millimetres"] = values, scaled
    if values.max() >= 2 * _UINT16_SIGN - 2**12 and values.max() < 2 * _UINT16_SIGN and values.min() >= 0:
        signed = np.where(values >= _UINT16_SIGN, values.astype(np.float32) - 2 * _UINT16_SIGN, values)
        repairs["its values are taken as signed (int16), not unsigned (uint16)"] = signed, grid
    return repairs


def header_cause(search: VolumeSearch, fixed: Image, moving: Image) -> str | None:
    for role, image in (("MRI", fixed), ("PET", moving)):
        for repair, (values, grid) in _repairs(image).items():
            scan = prepare_head(Image.from_frames(image.name, grid, [values]), is_pet=image is moving)
            pair = (search.aligner.fixed, scan) if image is moving else (scan, search.moving)
            repaired = VolumeSearch(search.network, *pair, search.judge)
            if repaired.passes(repaired.first_fit()):
                return f"The {role} fits once {repair}; correct its header."
    return None


def order_cause(search: VolumeSearch, fit: Fit, fixed: Image, moving: Image) -> str | None:
    """Swapped images can align well, so a result that passes is tested too, if its fixed image is the smoother."""
    if fit.evidence["fixed_roughness"] >= fit.evidence["moving_roughness"]:
        return None
    scans = prepare_head(moving, False), prepare_head(fixed, True)
    swapped = VolumeSearch(search.network, *scans, search.judge)
    other = swapped.first_fit()
    is_better = other.evidence["agreement"] > fit.evidence["agreement"] and swapped.merit(other) > search.merit(fit)
    return WRONG_ORDER if swapped.passes(other) and is_better else None


def shape_cause(search: VolumeSearch, fit: Fit) -> str | None:
    return _mirror_cause(search, fit) or _size_cause(search, fit)
