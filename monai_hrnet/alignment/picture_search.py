"""Registers two pictures or slices, and searches further if the result is suspect."""

import numpy as np

from monai_hrnet.alignment.picture_aligner import PictureAligner
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.alignment.verdict import Quality, check_order, judge
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet

_CLEARLY_BETTER = 0.15  # of many tries, one always scores a little better by chance


def picture_aligner(network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings) -> PictureAligner:
    return PictureAligner(network, fixed, moving, settings.content == "pet", settings.refine)


def register_pictures(
    network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings
) -> tuple[PointMapping, Quality]:
    aligner, limits = picture_aligner(network, fixed, moving, settings), settings.limits["picture"]
    transform = settings.transform or "hybrid"
    mapping, figures = aligner.register(transform)
    quality = judge(figures, limits)
    if not quality.is_good:
        other_mapping, other_figures = aligner.search(transform)
        other = judge(other_figures, limits)
        # Of two suspect results, the one from the plain start is usually nearer.
        if other.is_good and other.doubt < quality.doubt - _CLEARLY_BETTER:
            mapping, quality = other_mapping, other
    if settings.content == "pet" and aligner.fixed_is_smoother(mapping):
        check_order(quality, picture_aligner(network, moving, fixed, settings).register(transform)[1]["agreement"])
    if fixed.is_picture:
        shift = fixed.grid.world_to_voxel[:2, :3] @ (move_points(mapping.matrix, fixed.grid.centre) - fixed.grid.centre)
        (a, b), (c, d) = mapping.matrix[:2, :2]
        quality["motion"] = {
            "shift_px": shift.round(2).tolist(),
            "rotation_deg": [round(float(np.degrees(np.arctan2(c - b, a + d))), 2)],
        }
    return mapping, quality
