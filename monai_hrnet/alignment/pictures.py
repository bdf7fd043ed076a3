"""Aligns two pictures or slices, and searches further if the result is suspect."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monai_hrnet.alignment.judge import WRONG_ORDER, Judge
from monai_hrnet.alignment.picture_aligner import Pass, PictureAligner
from monai_hrnet.alignment.quality import Motion, Quality
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE
from monai_hrnet.io.georeference import georeferenced_start
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.threads import side_by_side

_CLEARLY_BETTER = 0.85  # of many tries, one always scores a little better by chance
_SURE_MATCH = 0.5  # no view of an unrelated scene reaches 0.4
_LUCK_OF_SEARCH = 0.07  # between unrelated scenes, the best of all views matches this much better than one view
_TYPICAL_ERROR = 0.6  # of the bound
_SUBJECT_PX = PROTOCOL_SIZE / 4  # about the mean distance from a subject's centre
_PHOTOGRAPHS = "These look like photographs, and the weights are for PET and MRI; choose the right ones with --task."


@dataclass(frozen=True)
class Try:
    """A coarse fit from one start. Only the best one is refined."""

    aligner: PictureAligner
    last: Pass

    @cached_property
    def evidence(self) -> dict[str, float]:
        return self.aligner.evidence(self.last)

    @classmethod
    def of(cls, aligner: PictureAligner, first: Pass) -> Try:
        return cls(aligner, aligner.iterate(first))


def _best_for_slices(aligner: PictureAligner, judge: Judge, start: PointMapping | None) -> Try:
    first = Try.of(aligner, aligner.pass_from(start) if start else aligner.first_pass())
    if judge.passes(first.evidence):
        return first
    second = Try.of(aligner, aligner.turned_pass())
    # Of two suspect results, the one from the plain start is usually nearer.
    is_better = judge.bound(second.evidence) < _CLEARLY_BETTER * judge.bound(first.evidence)
    return second if judge.passes(second.evidence) and is_better else first


def _best_for_photographs(aligner: PictureAligner, any_turn: bool, start: PointMapping | None) -> Try:
    def first_pass(start: PointMapping) -> tuple[PictureAligner, Pass]:
        near = aligner.around(start)
        return near, near.pass_from(start)

    first = Try.of(*(first_pass(start) if start else (aligner, aligner.first_pass())))
    if first.evidence["direct_match"] > _SURE_MATCH:
        return first
    tries = side_by_side(first_pass, aligner.other_views(any_turn))
    second = Try.of(*max(tries, key=lambda one: one[0].merit(one[1])))
    return second if second.evidence["direct_match"] > first.evidence["direct_match"] + _LUCK_OF_SEARCH else first


def best_try(network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings) -> Try:
    aligner = PictureAligner(network, fixed, moving, settings.is_pet)
    if settings.is_pet:
        return _best_for_slices(aligner, settings.judges["picture"], settings.start)
    return _best_for_photographs(aligner, settings.any_turn, settings.start or georeferenced_start(fixed, moving))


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


def _departure_px(best: Try, judge: Judge, mapping: PointMapping, settings: AlignmentSettings) -> float:
    """How far the result lies from the fit that the evidence is on."""
    if settings.keep_start:
        return best.aligner.departure_px(best.last, mapping)
    if settings.transform_for(is_volume=False) == "hybrid":
        return 0.0
    # Some of the warp that a matrix leaves out is only the warp's own error.
    left_out = best.aligner.departure_px(best.last, mapping) ** 2 - (_TYPICAL_ERROR * judge.bound(best.evidence)) ** 2
    return float(np.sqrt(max(left_out, 0)))


def _describe_view(aligner: PictureAligner) -> list[str]:
    share = np.divide(*(np.prod((grid.spacing_mm * grid.shape)[:2]) for grid in (aligner.window, aligner.fixed.grid)))
    if aligner.is_pet or share > 0.99:
        return []
    return [f"The moving picture shows about {share:.0%} of the fixed one, and only that part is judged."]


def align_pictures(
    network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings
) -> tuple[PointMapping, Quality]:
    best, judge = best_try(network, fixed, moving, settings), settings.judges["picture"]
    aligner = best.aligner
    if settings.start and settings.keep_start:
        mapping, method = settings.start, "start"
    else:
        mapping, method = aligner.mapping(best.last, settings.transform_for(is_volume=False), settings.refine), "hrnet"
    scale = float(aligner.px / aligner.fixed.grid.spacing_mm[:2].min())
    quality = judge.quality(best.evidence, "px", _SUBJECT_PX, _departure_px(best, judge, mapping, settings), scale)
    if cause := _cause(aligner, judge, best.last, fixed, moving):
        quality = quality.with_cause(cause)
    motion = _describe_motion(mapping.matrix, fixed) if fixed.is_picture else None
    return mapping, replace(quality.with_notes(_describe_view(aligner)), method=method, motion=motion)
