"""Which regions and which minutes the user asked for."""

import difflib
import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.io.timing import PetTiming

Names = Sequence[int | str] | str
_SIDES = ("left-", "right-", "ctx-lh-", "ctx-rh-")
_MINUTES = re.compile(r"\s*(\d+\.?\d*)\s*[-–]\s*(\d+\.?\d*)\s*")
_MOST_MISSING = 0.05  # of a window: frames seldom end on the minute


def _listed(names: Names) -> list[str]:
    """Commas separate names, and spaces separate numbers too."""
    parts = [part.strip() for name in ([names] if isinstance(names, str) else names) for part in str(name).split(",")]
    return [word for part in parts for word in (part.split() if part.replace(" ", "").isdigit() else [part]) if word]


@dataclass(frozen=True)
class RegionSettings:
    """`regions`' options. `minutes` count from the injection."""

    reference: tuple[str, ...] = ()
    names: Path | None = None
    merge: tuple[tuple[str, tuple[str, ...]], ...] = ()
    minutes: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        reference: Names | None = None,
        names: Path | str | None = None,
        merge: Mapping[str, Names] | Sequence[str] | None = None,
        minutes: str | Sequence[float] | None = None,
    ) -> RegionSettings:
        """From the command line's text, or from Python's values."""
        written = [merge] if isinstance(merge, str) else merge or ()
        pairs = written.items() if isinstance(written, Mapping) else (one.partition("=")[::2] for one in written)
        merged = tuple((name.strip(), tuple(_listed(parts))) for name, parts in pairs)
        if not all(name and parts for name, parts in merged) or len(dict(merged)) < len(merged):
            raise UsageError("--merge takes a new name and its parts, such as striatum=11,12,50,51.")
        found = _MINUTES.fullmatch(minutes) if isinstance(minutes, str) else None
        ends = [] if minutes is None else found.groups() if found else () if isinstance(minutes, str) else minutes
        if minutes is not None and (len(ends) != 2 or float(ends[0]) >= float(ends[1])):
            raise UsageError(f"--minutes takes a start and a later end, such as 50-70, not {minutes!r}.")
        window = (float(ends[0]), float(ends[1])) if ends else None
        return cls(tuple(_listed(reference or ())), Path(names) if names else None, merged, window)


@dataclass(frozen=True)
class Region:
    name: str
    labels: tuple[int, ...]

    @property
    def label(self) -> int | str:
        return self.labels[0] if len(self.labels) == 1 else "+".join(map(str, self.labels))

    def __str__(self) -> str:
        return self.name or str(self.label)


def pool(wanted: Sequence[str], regions: Sequence[Region], source: str) -> tuple[int, ...]:
    """The labels of these numbers and names. A name without its side is both sides, and `*` is any text."""
    labels: set[int] = set()
    for word in wanted:
        key = word.lower()
        found = [one for one in regions if key in (str(one.label), one.name.lower())]
        found = found or [one for one in regions if one.name.lower() in [side + key for side in _SIDES]]
        found = found or [
            one for one in regions if one.name and "*" in key and fnmatch.fnmatchcase(one.name.lower(), key)
        ]
        if not found:
            names = [one.name for one in regions if one.name]
            near = [name for name in names if key in name.lower()][:6] or difflib.get_close_matches(word, names)
            hint = f" Did you mean {', '.join(near)}?" if near else "" if names or key.isdigit() else " Give --names."
            raise UsageError(f"The region {word} is not in {source}.{hint}")
        labels.update(*(one.labels for one in found))
    return tuple(sorted(labels))


def window_seconds(timing: PetTiming, minutes: tuple[float, float]) -> np.ndarray:
    """How many of each frame's seconds lie in the window."""
    if timing.starts_s is None or timing.durations_s is None:
        raise InputError("--minutes needs FrameTimesStart and FrameDuration, and this scan has no such times.")
    starts = np.array(timing.starts_s) - (timing.injection_s or 0)
    ends = starts + timing.durations_s
    seconds = (np.minimum(ends, 60 * minutes[1]) - np.maximum(starts, 60 * minutes[0])).clip(0)
    if seconds.sum() < (1 - _MOST_MISSING) * 60 * (minutes[1] - minutes[0]):
        raise InputError(
            f"The frames run from minute {starts.min() / 60:g} to {ends.max() / 60:g} after the injection, "
            f"and don't cover --minutes {minutes[0]:g}-{minutes[1]:g}."
        )
    return seconds
