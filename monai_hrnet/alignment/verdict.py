"""Holds evidence against a bundle's limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_LEAST_AGREEMENT = 0.35  # below this, the other order fits no pair either


@dataclass(frozen=True)
class Check:
    title: str
    failure: str
    is_floor: bool = False
    ideal: float = 0.0

    def doubt(self, value: float, limit: float) -> float:
        return (value - self.ideal) / (limit - self.ideal or 1e-9)

    def passes(self, value: float, limit: float) -> bool:
        return value >= limit if self.is_floor else value <= limit


CHECKS = {
    "agreement": Check(
        "Agreement of detail",
        "The images' details agree poorly ({:.2f}); they may not belong together, or one may be mirrored.",
        ideal=0.7,
        is_floor=True,
    ),
    "net_agreement": Check(
        "Agreement of detail, net of warping",
        "The images' details agree poorly ({:.2f}); they may not belong together.",
        ideal=0.7,
        is_floor=True,
    ),
    "likeness": Check(
        "Likeness over the whole brain",
        "The images are not alike over the whole brain ({:.2f}); they may not belong together.",
        ideal=0.9,
        is_floor=True,
    ),
    "overlap": Check(
        "Overlap", "Only {:.0%} of the fixed image's subject is covered by the moving image.", ideal=1.0, is_floor=True
    ),
    "offset_mm": Check("Offset left (mm)", "The slices still ask for a move of {:.1f} mm."),
    "recovery_mm": Check("Recovery from a nudge (mm)", "After a small nudge, the alignment settles {:.1f} mm away."),
    "recovery_px": Check(
        "Recovery from a nudge (px of 256)", "After a small nudge, the alignment settles {:.1f} px away."
    ),
    "residual_mm": Check("Residual of the 3D fit (mm)", "No one motion explains the slices: {:.1f} mm is left over."),
    "plane_gap_mm": Check("Gap between planes (mm)", "The three planes disagree by {:.1f} mm."),
    "size_gap_mm": Check("Gap in size (mm)", "The heads differ in size by {:.1f} mm; check the voxel sizes."),
    "stretch": Check("Greatest stretch", "The result stretches the image {:.2f} times.", ideal=1.0),
    "folding": Check("Folding", "The warp folds {:.1%} of the image."),
    "frame_motion_mm": Check(
        "Motion between frames (mm)", "The head moves {:.1f} mm between frames; correct the motion first."
    ),
}


class Quality(dict[str, Any]):
    """What `quality.json` holds: `verdict`, `reasons`, `method`, `figures`, `limits` and `notes`."""

    @property
    def verdict(self) -> str:
        return self["verdict"]

    @property
    def reasons(self) -> list[str]:
        return self["reasons"]

    @property
    def is_good(self) -> bool:
        return self.verdict == "good"

    def mark_suspect(self, reason: str) -> None:
        self.update(verdict="suspect", reasons=[reason, *self.reasons])

    @property
    def doubt(self) -> float:
        """How far the worst figure has gone from its ideal towards its limit; over 1 is suspect."""
        return max(CHECKS[name].doubt(self["figures"][name], limit) for name, limit in self["limits"].items())


def judge(figures: Mapping[str, float], limits: Mapping[str, float], method: str = "hrnet") -> Quality:
    limits = {name: limits[name] for name in CHECKS if name in figures and name in limits}
    failed = [name for name, limit in limits.items() if not CHECKS[name].passes(figures[name], limit)]
    return Quality(
        verdict="suspect" if failed else "good",
        reasons=[CHECKS[name].failure.format(figures[name]) for name in failed],
        method=method,
        figures={name: round(float(value), 4) for name, value in figures.items()},
        limits=limits,
        notes=[],
    )


def check_order(quality: Quality, swapped_agreement: float) -> None:
    """Makes a result suspect if its images agree better when they trade places."""
    if swapped_agreement > max(quality["figures"]["agreement"], _LEAST_AGREEMENT):
        quality.mark_suspect(
            "The images seem to be in the wrong order: give the MRI first and the PET second. "
            "For the MRI on the PET's grid, use apply --inverse on that result."
        )
