"""Registers two pictures or slices, and searches further if the result is suspect."""

import numpy as np

from monai_hrnet.bundles.models import Model
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import Mapping
from monai_hrnet.inferers.pictures import PictureAligner
from monai_hrnet.io.image import Image
from monai_hrnet.quality.verdict import Quality, check_order, judge

_CLEARLY_BETTER = 0.15  # of many tries, one always scores a little better by chance


def picture_aligner(model: Model, fixed: Image, moving: Image) -> PictureAligner:
    return PictureAligner(model.network, fixed, moving, model.content == "pet", model.refine)


def register_pictures(model: Model, fixed: Image, moving: Image, transform: str) -> tuple[Mapping, Quality]:
    aligner, limits = picture_aligner(model, fixed, moving), model.limits["picture"]
    mapping, figures = aligner.register(transform)
    quality = judge(figures, limits)
    if not quality.is_good:
        other_mapping, other_figures = aligner.search(transform)
        other = judge(other_figures, limits)
        # Of two suspect results, the one from the plain start is usually nearer.
        if other.is_good and other.doubt < quality.doubt - _CLEARLY_BETTER:
            mapping, quality = other_mapping, other
    if model.content == "pet" and aligner.fixed_is_smoother(mapping):
        check_order(quality, picture_aligner(model, moving, fixed).register(transform)[1]["agreement"])
    if fixed.is_picture:
        shift = fixed.grid.world_to_voxel[:2, :3] @ (move_points(mapping.matrix, fixed.grid.centre) - fixed.grid.centre)
        (a, b), (c, d) = mapping.matrix[:2, :2]
        quality["motion"] = {
            "shift_px": shift.round(2).tolist(),
            "rotation_deg": [round(float(np.degrees(np.arctan2(c - b, a + d))), 2)],
        }
    return mapping, quality
