"""The verdict on one result, as `quality.json` holds it."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

UNRELATED = "Nothing shows that these images belong together: they match no better than two different subjects do."


@dataclass(frozen=True)
class Motion:
    """The linear part at the centre: along x, y and z in mm for volumes, and across and down in px for pictures."""

    shift: list[float]
    rotation_deg: list[float]


@dataclass(frozen=True)
class Attempt:
    method: str
    verdict: str
    reasons: list[str]


@dataclass(frozen=True)
class Acceptance:
    """A person looked at a suspect result, and found it right."""

    date: str
    note: str


@dataclass(frozen=True)
class FrameMotion:
    """The head in one frame, against its usual pose, in mm and radians about its centre, as NiPreps has them.

    `offset_mm` is the mean distance over the brain from that pose. It is None where the frame wasn't measured.
    """

    frame: int
    offset_mm: float | None
    trans_x: float | None = None
    trans_y: float | None = None
    trans_z: float | None = None
    rot_x: float | None = None
    rot_y: float | None = None
    rot_z: float | None = None
    framewise_displacement: float | None = None

    @property
    def measured(self) -> bool:
        return self.offset_mm is not None


@dataclass(frozen=True)
class Quality:
    """A result is good unless there are `reasons` to doubt it.

    Attributes:
        unit: `mm` for volumes and `px` for pictures.
        expected_error: a bound on the mean error that holds nine times in ten. Results of format 1 have none.
        method: what made the result.
        figures: the evidence, and `belonging`, the probability that the images belong together.
        limits: what the figures were held against.
        notes: what the reader should know, though it casts no doubt.
        centre_mm: the middle of a head, in the fixed image.
        tried: every method that was tried, where there was more than one.
    """

    unit: str
    expected_error: float | None
    reasons: list[str]
    method: str = "hrnet"
    figures: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    motion: Motion | None = None
    centre_mm: list[float] | None = None
    frames: list[FrameMotion] | None = None
    tried: list[Attempt] | None = None
    accepted: Acceptance | None = None

    @property
    def is_good(self) -> bool:
        return not self.reasons

    @property
    def is_suspect(self) -> bool:
        return self.verdict == "suspect"

    @property
    def verdict(self) -> str:
        return "good" if self.is_good else "accepted" if self.accepted else "suspect"

    @property
    def expected_error_mm(self) -> float | None:
        return self.expected_error if self.unit == "mm" else None

    @property
    def expected_error_px(self) -> float | None:
        return self.expected_error if self.unit == "px" else None

    def with_reason(self, reason: str) -> Quality:
        return replace(self, reasons=[reason, *self.reasons])

    def with_cause(self, cause: str) -> Quality:
        """A cause that has been tested takes the place of the bare finding that nothing fits."""
        return replace(self, reasons=[cause, *(reason for reason in self.reasons if reason != UNRELATED)])

    def with_notes(self, notes: list[str]) -> Quality:
        return replace(self, notes=[*self.notes, *notes])

    def to_json(self) -> dict[str, Any]:
        content = {key: value for key, value in asdict(self).items() if value is not None}
        if self.motion:
            content["motion"] = {f"shift_{self.unit}": self.motion.shift, "rotation_deg": self.motion.rotation_deg}
        unit, error = content.pop("unit"), content.pop("expected_error", None)
        original = {"original_verdict": "suspect"} if self.accepted else {}
        return {"verdict": self.verdict, **original, f"expected_error_{unit}": error, **content}

    @classmethod
    def from_json(cls, content: dict[str, Any], unit: str) -> Quality:
        known = {part.name: content[part.name] for part in fields(cls) if part.name in content}
        if motion := known.get("motion"):
            known["motion"] = Motion(motion[f"shift_{unit}"], motion["rotation_deg"])
        if tried := known.get("tried"):
            known["tried"] = [Attempt(**attempt) for attempt in tried]
        if frames := known.get("frames"):
            known["frames"] = [FrameMotion(**frame) for frame in frames]
        if accepted := known.get("accepted"):
            known["accepted"] = Acceptance(**accepted)
        return cls(unit, content.get(f"expected_error_{unit}"), **known)
