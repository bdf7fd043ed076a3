"""Finds the rigid fit of two volumes, and searches further while it is suspect."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from monai_hrnet.alignment.head_scan import HeadScan
from monai_hrnet.alignment.judge import Evidence, Judge
from monai_hrnet.alignment.poses import any_pose_starts, by_crowns, upright_starts
from monai_hrnet.alignment.volume_aligner import Round, VolumeAligner
from monai_hrnet.alignment.volume_evidence import compare_with_mirror, fit_mirrored, gather_evidence
from monai_hrnet.networks.hrnet import HRNet

_TRIAL_ROUNDS, _POSE_ROUNDS = 3, 2  # enough to tell which start is worth more
_SAME_FIT_MM = 4.0
_SURE_LOG_ODDS = 3.0
_OFF_CENTRE_MM = 40.0  # a crown this far from the widest part is no crown: the head is not upright


@dataclass(frozen=True)
class Fit:
    """`mirrored` is the fit of the moving image's mirror image, where that had to be tried."""

    matrix: np.ndarray
    evidence: Evidence
    mirrored: Fit | None = None


class VolumeSearch:
    def __init__(self, network: HRNet, fixed: HeadScan, moving: HeadScan, judge: Judge) -> None:
        self.network, self.moving, self.judge = network, moving, judge
        self.aligner = VolumeAligner(network, fixed)

    def _judged(self, last: Round) -> Fit:
        own = gather_evidence(self.aligner, self.moving, last)
        if self.judge.is_plain(own):
            return Fit(last.matrix, own)
        mirrored = fit_mirrored(self.aligner, self.moving, last.matrix)
        other = gather_evidence(self.aligner, self.moving, mirrored)
        return Fit(last.matrix, compare_with_mirror(own, other), Fit(mirrored.matrix, compare_with_mirror(other, own)))

    def from_start(self, start: np.ndarray) -> Fit:
        rough = self.aligner.initialise(self.moving, start)
        return self._judged(self.aligner.refine(self.moving, rough.matrix))

    def passes(self, fit: Fit) -> bool:
        return self.judge.passes(fit.evidence)

    def is_mirrored(self, fit: Fit) -> bool:
        return not self.passes(fit) and fit.mirrored is not None and self.passes(fit.mirrored)

    def merit(self, fit: Fit) -> tuple[bool, bool, float]:
        return (
            self.passes(fit),
            self.is_mirrored(fit),
            -fit.evidence["residual_mm"] / max(fit.evidence["agreement"], 1e-3),
        )

    def _improved(self, fit: Fit, trials: Iterable[Round]) -> Fit:
        best = max(
            trials,
            key=lambda trial: trial.scores["agreement"] * np.sqrt(trial.scores["certainty"]) / (trial.residual_mm + 1),
        )
        if self.aligner.distance_mm(best.matrix, fit.matrix) < _SAME_FIT_MM:
            return fit
        return max(fit, self.from_start(best.matrix), key=self.merit)

    def is_settled(self, fit: Fit) -> bool:
        return self.passes(fit) or self.is_mirrored(fit)

    def first_fit(self, start: np.ndarray | None = None) -> Fit:
        return self.from_start(by_crowns(self.aligner.fixed, self.moving) if start is None else start)

    def _in_any_pose(self, fit: Fit) -> Fit:
        aligner = self.aligner
        for starts in any_pose_starts(aligner.fixed, aligner.midline.normal, self.moving):
            trials = (aligner.iterate(self.moving, start, aligner.middles, 2.0, _POSE_ROUNDS) for start in starts)
            fit = self._improved(fit, trials)
            if self.is_settled(fit):
                break
        return fit

    def search(self, fit: Fit) -> Fit:
        """Other starts and then every pose, until a fit passes or is plainly mirrored."""
        fixed = self.aligner.fixed
        if not self.is_settled(fit):
            starts = [by_crowns(fixed, self.moving), *upright_starts(fixed, self.moving)]
            fit = self._improved(fit, (self.aligner.initialise(self.moving, one, _TRIAL_ROUNDS) for one in starts))
        if not self.is_settled(fit):
            fit = self._in_any_pose(fit)
        if not self.is_settled(fit) and np.linalg.norm(fixed.widest_region() - fixed.centre) > _OFF_CENTRE_MM:
            upright = self.aligner
            self.aligner = VolumeAligner(self.network, replace(fixed, centre=fixed.widest_region()))
            turned = self._in_any_pose(fit)
            if self.is_settled(turned):
                return turned
            self.aligner = upright
        return fit

    def affine_fit(self, fit: Fit) -> Fit:
        return self._judged(self.aligner.refine(self.moving, fit.matrix, rigid=False))

    def is_beyond_doubt(self, fit: Fit) -> bool:
        """What an affine fit must be, as stretching makes any two heads more alike."""
        return self.passes(fit) and self.judge.log_odds(fit.evidence) > _SURE_LOG_ODDS
