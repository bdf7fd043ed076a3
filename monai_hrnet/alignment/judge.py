"""Turns evidence into two answers: do these images belong together, and how far off may the result be?"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from monai_hrnet.alignment.quality import UNRELATED, Quality

Evidence = Mapping[str, float]

_MOST_FROM_MIRROR = 4.5  # in log-odds
PLAIN_LOG_ODDS = 4.0  # how far the plain model is set back, so that it passes only what is beyond doubt
_LOG = "log "
_SMALLEST = 1e-3  # keeps the logarithm of an empty measurement finite
# A result's own error and its distance from the network's fit are independent; this share covers their adding up.
_OVERLAP_OF_ERRORS = 0.6

WRONG_ORDER = (
    "The images seem to be in the wrong order: give the MRI first and the PET second. "
    "For the MRI on the PET's grid, use apply --inverse on that result."
)


def term(evidence: Evidence, name: str) -> float:
    """A figure, or with `log ` before its name, its logarithm."""
    if name.startswith(_LOG):
        return math.log(max(evidence[name.removeprefix(_LOG)], _SMALLEST))
    return evidence[name]


@dataclass(frozen=True)
class LinearModel:
    intercept: float
    weights: dict[str, float]

    def __call__(self, evidence: Evidence) -> float:
        return self.intercept + sum(weight * term(evidence, name) for name, weight in self.weights.items())


@dataclass(frozen=True)
class Judge:
    """What a bundle knows about its network's evidence, for pictures or for volumes.

    Attributes:
        most_error: the expected error, in mm or in px of 256, beyond which a result is suspect.
        least_overlap: the share of the subject that must be covered.
        error: the logarithm of the bound on the error.
        belonging: the log-odds that the images show one subject, rightly posed.
        unmirrored: for volumes, the log-odds that the fit is truer than its mirror image's.
        plain: for volumes, the log-odds of both before the mirror image is tried. Above 0, it isn't tried.
    """

    most_error: float
    least_overlap: float
    error: LinearModel
    belonging: LinearModel
    unmirrored: LinearModel | None = None
    plain: LinearModel | None = None

    def is_plain(self, evidence: Evidence) -> bool:
        return self.plain is not None and self.plain(evidence) > 0

    def log_odds(self, evidence: Evidence) -> float:
        if self.plain and self.is_plain(evidence):
            return self.plain(evidence) + PLAIN_LOG_ODDS
        odds = [model(evidence) for model in (self.belonging, self.unmirrored) if model]
        # A mirror image that failed to fit flatters anything, so the comparison can outweigh only so much.
        return min(*odds, self.plain(evidence) + PLAIN_LOG_ODDS + _MOST_FROM_MIRROR if self.plain else math.inf)

    def bound(self, evidence: Evidence) -> float:
        """A difference in shape is an error of any rigid fit, however sure it is."""
        return math.hypot(math.exp(self.error(evidence)), evidence.get("shape_gap_mm", 0))

    def passes(self, evidence: Evidence) -> bool:
        return self.quality(evidence, "", math.inf).is_good

    def quality(
        self, evidence: Evidence, unit: str, subject_size: float, departure: float = 0.0, scale: float = 1.0
    ) -> Quality:
        """The verdict on a mapping that lies `departure` from the fit that the evidence is on.

        Args:
            subject_size: the error to expect where the images don't belong together, and anything may match anything.
            scale: from the units of the evidence, which the other lengths are in too, to `unit`.
        """
        log_odds, bound, reasons = self.log_odds(evidence), self.bound(evidence), []
        error = math.sqrt(bound**2 + departure**2 + _OVERLAP_OF_ERRORS * bound * departure)
        if evidence["overlap"] < self.least_overlap:
            reasons.append(f"The moving image covers only {evidence['overlap']:.0%} of the fixed image's subject.")
        if log_odds <= 0:
            reasons.append(UNRELATED)
        if reasons:
            error = max(error, subject_size)
        elif error > self.most_error:
            limit = f"{scale * self.most_error:.3g} {unit}"
            reasons.append(f"The result may be {scale * error:.1f} {unit} off, and the limit is {limit}.")
        figures = {"belonging": (1 + math.tanh(log_odds / 2)) / 2, **evidence, f"departure_{unit}": scale * departure}
        limits = {f"expected_error_{unit}": scale * self.most_error, "belonging": 0.5, "overlap": self.least_overlap}
        figures, limits = ({key: round(float(value), 4) for key, value in part.items()} for part in (figures, limits))
        return Quality(unit, round(float(scale * error), 2), reasons, figures=figures, limits=limits)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Judge:
        models: dict[str, Any] = {key: LinearModel(**part) for key, part in content.items() if isinstance(part, dict)}
        return cls(**(content | models))
