"""When a PET's frames were taken, as BIDS defines it: in seconds from `time_zero`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError

_BIDS_NAMES = {
    "starts_s": "FrameTimesStart",
    "durations_s": "FrameDuration",
    "time_zero": "TimeZero",
    "scan_start_s": "ScanStart",
    "injection_s": "InjectionStart",
    "decay_corrected_to_s": "ImageDecayCorrectionTime",
}
_ROUNDING_S = 1.0  # clocks give whole seconds


def _seconds(fields: dict[str, Any], key: str, frame_count: int, source: str) -> tuple[float, ...] | None:
    if fields.get(key) is None:
        return None
    try:
        values = np.array(fields[key], float).ravel()
    except TypeError, ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all() or (key == "FrameDuration" and ((values < 0).any() or not values.any())):
        raise InputError(f"{source}: {key} must be a list of seconds, not {fields[key]!r}.")
    if len(values) != frame_count:
        raise InputError(f"{source}: {key} lists {len(values)} frames, but the image has {frame_count}.")
    return tuple(values.tolist())


@dataclass(frozen=True)
class PetTiming:
    """Whatever isn't known is None."""

    starts_s: tuple[float, ...] | None = None
    durations_s: tuple[float, ...] | None = None
    time_zero: str | None = None
    scan_start_s: float | None = None
    injection_s: float | None = None
    decay_corrected_to_s: float | None = None

    @classmethod
    def from_bids(cls, fields: dict[str, Any], frame_count: int, source: str) -> PetTiming:
        starts, durations = (_seconds(fields, key, frame_count, source) for key in ("FrameTimesStart", "FrameDuration"))
        if starts and durations and len(set(starts)) == len(starts):
            order = np.argsort(starts)
            overlaps = np.array(durations)[order][:-1] - np.diff(np.array(starts)[order])
            if len(late := np.flatnonzero(overlaps > _ROUNDING_S)):
                raise InputError(
                    f"{source}: frames {order[late[0]] + 1} and {order[late[0] + 1] + 1} overlap by "
                    f"{overlaps[late[0]]:g} s. FrameDuration must hold each frame's length, not its end."
                )
        times = [fields.get(key) for key in list(_BIDS_NAMES.values())[3:]]
        numbers = [time if isinstance(time, int | float) else None for time in times]
        return cls(starts, durations, fields.get("TimeZero"), *numbers)

    def to_bids(self) -> dict[str, Any]:
        values = {key: getattr(self, name) for name, key in _BIDS_NAMES.items()}
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if value is not None
        }
