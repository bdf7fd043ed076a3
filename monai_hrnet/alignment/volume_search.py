"""Registers two volumes, and tries other ways while the result is suspect."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.alignment.describe import describe_cut, describe_motion
from monai_hrnet.alignment.fields import align_slice_by_slice, merge_planes
from monai_hrnet.alignment.frames import frame_motion
from monai_hrnet.alignment.head_scan import HeadScan, prepare_head
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.alignment.verdict import Quality, check_order, judge
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.choices import PLANES
from monai_hrnet.geometry.fits import about_centre
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet

_PLAINLY_UNMIRRORED_MM = 1.1  # a residual below this saves the comparison


@dataclass(frozen=True)
class Attempt:
    mapping: PointMapping
    quality: Quality


class VolumeSearch:
    def __init__(self, network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings) -> None:
        self.limits = settings.limits["volume"]
        self.aligner = VolumeAligner(network, prepare_head(fixed.reference, fixed.grid, is_pet=False))
        self.moving: HeadScan = prepare_head(moving.reference, moving.grid, is_pet=True)

    def examined(self, mapping: PointMapping, method: str) -> Attempt:
        return Attempt(mapping, judge(self.aligner.examine(self.moving, mapping), self.limits, method))

    def finished(self, rough: PointMapping, transform: str) -> Attempt:
        mapping, figures = self.aligner.finish(self.moving, rough, rigid=transform != "affine")
        if transform == "hybrid":
            return self.examined(merge_planes(self.aligner, self.moving, mapping.matrix), "hrnet")
        return Attempt(mapping, judge(figures, self.limits))

    def from_start(self, start: np.ndarray, transform: str) -> Attempt:
        return self.finished(self.aligner.approach(self.moving, start)[0], transform)

    def by_network(self, transform: str) -> Attempt:
        starts = self.aligner.starts(self.moving)
        first = self.from_start(next(starts), transform)
        if first.quality.is_good:
            return first
        rough = []
        for start in starts:
            rough.append(self.aligner.approach(self.moving, start))
            if rough[-1][1].agreement > self.limits["agreement"]:
                break
        second = self.finished(max(rough, key=lambda pair: pair[1].agreement)[0], transform)
        return max(
            first, second, key=lambda attempt: (attempt.quality.is_good, attempt.quality["figures"]["agreement"])
        )

    def fits_better_mirrored(self, attempt: Attempt) -> bool:
        """A mirrored brain registers nearly as well as the real one, so only a comparison tells them apart."""
        if attempt.quality["figures"]["residual_mm"] < _PLAINLY_UNMIRRORED_MM and not attempt.mapping.residual:
            return False
        mirror = about_centre(np.diag([-1.0, 1, 1]), np.zeros(3), self.aligner.fixed.centre)
        few = self.aligner.few
        _, mirrored = self.aligner.settle(self.moving, PointMapping(attempt.mapping.matrix @ mirror), few, 0.5, 6)
        own = self.aligner.look(self.moving, PointMapping(attempt.mapping.matrix), few)
        return mirrored.agreement > 1.08 * own.agreement and mirrored.residual_mm < own.residual_mm

    def by_other_means(self, own: Attempt, transform: str) -> Attempt:
        from monai_hrnet.alignment.classical import align_by_mutual_information, mutual_information

        attempts = [own, self.examined(PointMapping(np.eye(4)), "header")]
        if classical := align_by_mutual_information(self.aligner.fixed, self.moving):
            attempts.append(self.examined(classical, "mutual information"))
            attempts.append(self.finished(classical, transform))
            attempts[-1].quality["method"] = "hrnet from mutual information"
        if passed := [attempt for attempt in attempts if attempt.quality.is_good]:
            best = max(passed, key=lambda attempt: attempt.quality["figures"]["agreement"])
        else:
            best = max(
                attempts, key=lambda attempt: mutual_information(self.aligner.fixed, self.moving, attempt.mapping)
            )
        best.quality["tried"] = [{key: a.quality[key] for key in ("method", "verdict", "reasons")} for a in attempts]
        return best


def register_volumes(
    network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings
) -> tuple[PointMapping, Quality]:
    transform, plane, fallback = settings.transform or "rigid", settings.plane, settings.fallback
    search = VolumeSearch(network, fixed, moving, settings)
    aligner = search.aligner
    if plane:
        field = align_slice_by_slice(network, aligner.fixed, search.moving, PLANES.index(plane), transform)
        attempt = search.examined(field, "hrnet")
    else:
        attempt = search.by_network(transform)
    if not attempt.quality.is_good and fallback and not plane:
        attempt = search.by_other_means(attempt, transform)

    mapping, quality = attempt.mapping, attempt.quality
    if moving.frame_count > 1:
        motion_mm, frames = frame_motion(aligner, moving, mapping)
        quality.update(
            judge(quality["figures"] | {"frame_motion_mm": motion_mm}, search.limits, quality["method"]), frames=frames
        )
        if skipped := sum(frame["offset_mm"] is None for frame in frames):
            quality["notes"].append(
                f"{skipped} of {len(frames)} frames have too few counts for their motion to be measured."
            )
    if settings.content == "pet" and aligner.matcher.is_smoother_than(search.moving.canvas, mapping):
        other = VolumeSearch(network, moving, fixed, settings)
        _, last = other.aligner.settle(
            other.moving, PointMapping(np.linalg.inv(mapping.matrix)), other.aligner.few, 0.5, 6
        )
        check_order(quality, last.agreement)
    if not plane and search.fits_better_mirrored(attempt):
        quality.mark_suspect("The PET fits better with left and right swapped; check the orientation in both headers.")
    quality["notes"] += describe_cut(aligner.brain, ~moving.grid.contains(mapping(aligner.brain)))
    quality["centre_mm"] = aligner.fixed.centre.round(1).tolist()
    if not plane:
        quality["motion"] = describe_motion(mapping.matrix, aligner.fixed.centre)
    return mapping, quality
