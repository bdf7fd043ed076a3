"""Aligns two pictures or slices, and searches further if the result is suspect."""

from dataclasses import replace

import numpy as np

from monai_hrnet.alignment.judge import WRONG_ORDER, Judge
from monai_hrnet.alignment.picture_aligner import Pass, PictureAligner
from monai_hrnet.alignment.quality import Motion, Quality
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet

_CLEARLY_BETTER = 0.85  # of the first try's bound: of many tries, one always scores a little better by chance
_SUBJECT_PX = PROTOCOL_SIZE / 4  # about the mean distance from a subject's centre
_PHOTOGRAPHS = "These look like photographs, and the weights are for PET and MRI; choose the right ones with --task."


def judge_mapping(aligner: PictureAligner, judge: Judge, last: Pass, departure_px: float = 0.0) -> Quality:
    scale = aligner.px / aligner.fixed.grid.spacing_mm[:2].min()
    return judge.quality(aligner.evidence(last), "px", _SUBJECT_PX, departure_px, float(scale))


def _best_pass(aligner: PictureAligner, judge: Judge, start: PointMapping | None) -> Pass:
    first = aligner.iterate(aligner.pass_from(start) if start else aligner.first_pass())
    evidence = aligner.evidence(first)
    if judge.passes(evidence):
        return first
    second = aligner.iterate(aligner.turned_pass())
    other = aligner.evidence(second)
    # Of two suspect results, the one from the plain start is usually nearer.
    return second if judge.passes(other) and judge.bound(other) < _CLEARLY_BETTER * judge.bound(evidence) else first


def _cause(aligner: PictureAligner, judge: Judge, last: Pass, fixed: Image, moving: Image) -> str | None:
    if not aligner.is_pet:
        return None
    if aligner.shows_no_background():
        return _PHOTOGRAPHS
    if last.scores["fixed_roughness"] >= last.scores["moving_roughness"]:
        return None
    swapped = PictureAligner(aligner.network, moving, fixed, is_pet=True)
    other = swapped.evidence(swapped.iterate(swapped.first_pass()))
    return WRONG_ORDER if judge.passes(other) and other["agreement"] > last.scores["agreement"] else None


def _describe_motion(matrix: np.ndarray, fixed: Image) -> Motion:
    shift = fixed.grid.world_to_voxel[:2, :3] @ (move_points(matrix, fixed.grid.centre) - fixed.grid.centre)
    (a, b), (c, d) = matrix[:2, :2]
    return Motion(shift.round(2).tolist(), [round(float(np.degrees(np.arctan2(c - b, a + d))), 2)])


def align_pictures(
    network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings
) -> tuple[PointMapping, Quality]:
    aligner, judge = PictureAligner(network, fixed, moving, settings.is_pet), settings.judges["picture"]
    last, transform = _best_pass(aligner, judge, settings.start), settings.transform_for(is_volume=False)
    if settings.start and settings.keep_start:
        mapping, method = settings.start, "start"
    else:
        mapping, method = aligner.mapping(last, transform, settings.refine), "hrnet"
    is_the_fit = method == "hrnet" and transform == "hybrid"
    quality = judge_mapping(aligner, judge, last, 0.0 if is_the_fit else aligner.departure_px(last, mapping))
    if cause := _cause(aligner, judge, last, fixed, moving):
        quality = quality.with_cause(cause)
    return mapping, replace(
        quality, method=method, motion=_describe_motion(mapping.matrix, fixed) if fixed.is_picture else None
    )
