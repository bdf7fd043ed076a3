"""Aligns two volumes. Whatever mapping is asked for, the pair is judged by its rigid fit, which no warp can flatter."""

from dataclasses import dataclass, replace

import numpy as np

from monai_hrnet.alignment.causes import header_cause, order_cause, shape_cause
from monai_hrnet.alignment.describe import describe_cut, describe_motion
from monai_hrnet.alignment.fields import align_slice_by_slice, merge_planes
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.quality import UNRELATED, Attempt, Quality
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.alignment.volume_search import Fit, VolumeSearch
from monai_hrnet.choices import PLANES
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.threads import side_by_side

_AFFINE_DOUBT = 2.0  # twelve parameters stray about twice as far as the six that the bound was fitted on


@dataclass(frozen=True)
class _Candidate:
    """A mapping, and the fit that it is judged by."""

    method: str
    mapping: PointMapping
    fit: Fit

    @classmethod
    def of(cls, method: str, fit: Fit) -> _Candidate:
        return cls(method, PointMapping(fit.matrix), fit)


def judge_mapping(search: VolumeSearch, fit: Fit, mapping: PointMapping) -> Quality:
    brain = search.aligner.brain
    departure_mm = np.linalg.norm(mapping(brain) - move_points(fit.matrix, brain), axis=0).mean()
    if PointMapping(fit.matrix).stretch() > 1 + 1e-6:
        departure_mm += _AFFINE_DOUBT * search.judge.bound(fit.evidence)
    radius_mm = np.linalg.norm(brain - brain.mean(1, keepdims=True), axis=0).mean()
    return search.judge.quality(fit.evidence, "mm", float(radius_mm), float(departure_mm))


def _by_other_means(search: VolumeSearch, own: Fit) -> tuple[_Candidate, list[Attempt]]:
    from monai_hrnet.alignment.classical import align_by_mutual_information, mutual_information

    candidates = [_Candidate.of("hrnet", own), _Candidate("header", PointMapping(np.eye(4)), own)]
    if classical := align_by_mutual_information(search.aligner.fixed, search.moving):
        refined = search.from_start(classical.matrix)
        candidates.append(_Candidate("mutual information", classical, refined))
        candidates.append(_Candidate.of("hrnet from mutual information", refined))
    qualities = [judge_mapping(search, one.fit, one.mapping) for one in candidates]
    attempts = [Attempt(one.method, q.verdict, q.reasons) for one, q in zip(candidates, qualities, strict=True)]
    if any(UNRELATED not in quality.reasons for quality in qualities):
        return candidates[int(np.argmin([quality.expected_error or 0 for quality in qualities]))], attempts
    # The network recognises nothing here, as in another part of the body, so its evidence can't choose.
    return max(
        candidates, key=lambda one: mutual_information(search.aligner.fixed, search.moving, one.mapping)
    ), attempts


def _as_asked(search: VolumeSearch, rigid: _Candidate, settings: AlignmentSettings) -> _Candidate:
    transform, aligner = settings.transform_for(is_volume=True), search.aligner
    if settings.start and settings.keep_start:
        return _Candidate("start", settings.start, rigid.fit)
    if settings.plane:
        axis = PLANES.index(settings.plane)
        return replace(
            rigid, mapping=align_slice_by_slice(search.network, aligner.fixed, search.moving, axis, transform)
        )
    is_ours = rigid.method.startswith("hrnet")
    if transform == "hybrid" and is_ours:
        return replace(rigid, mapping=merge_planes(aligner, search.moving, rigid.fit.matrix))
    if transform != "affine":
        return rigid
    affine = search.affine_fit(rigid.fit)
    # A wrong voxel size spoils the rigid fit, and then only an affine one that is beyond doubt may speak for the pair.
    if search.is_beyond_doubt(affine) and not search.is_beyond_doubt(rigid.fit):
        return _Candidate.of(rigid.method if is_ours else "hrnet", affine)
    return replace(rigid, mapping=PointMapping(affine.matrix)) if is_ours else rigid


def align_volumes(
    network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings
) -> tuple[PointMapping, Quality, np.ndarray]:
    """The mapping, its verdict, and (3, n) points in the fixed image's brain."""
    mri, pet = side_by_side(lambda job: prepare_head(*job), [(fixed, False), (moving, True)])
    search = VolumeSearch(network, mri, pet, settings.judges["volume"])
    fit = search.first_fit(settings.start.matrix if settings.start else None)
    cause = header_cause(search, fixed, moving) or order_cause(search, fit, fixed, moving)
    fit = fit if cause else search.search(fit)
    rigid, tried = _Candidate.of("hrnet", fit), None
    if settings.fallback and not (settings.plane or settings.keep_start or cause or search.is_settled(fit)):
        rigid, tried = _by_other_means(search, fit)

    result = _as_asked(search, rigid, settings)
    mapping, aligner = result.mapping, search.aligner
    quality = judge_mapping(search, result.fit, mapping)
    if not (cause or search.passes(result.fit)):
        cause = shape_cause(search, result.fit)
    if cause:
        quality = quality.with_cause(cause)
    quality = replace(
        quality.with_notes(describe_cut(aligner.brain, aligner.missed(search.moving, mapping))),
        method=result.method,
        tried=tried,
        centre_mm=aligner.fixed.centre.round(1).tolist(),
        motion=None if settings.plane else describe_motion(mapping.matrix, aligner.fixed.centre),
    )
    return mapping, quality, aligner.brain
