"""A PET series' timing, units, tracer and dose, under their BIDS names. No date or identifier is read out."""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from pydicom.valuerep import DA, DT, TM

from monai_hrnet.io.timing import PetTiming

_UNITS = {"BQML": "Bq/mL", "GML": "g/mL", "CNTS": "counts", "Bq/ml": "Bq/mL"}
_DAY = timedelta(days=1)
_NO_DATE = date(2000, 1, 1)
_LATEST_INJECTION = timedelta(minutes=30)  # after a short scan's start; a long one may have it until its end
_OLDEST_INJECTION = timedelta(days=60)  # beyond any tracer's life, so anonymising has shifted one date and not another

# Looks up a tag of one slice.
Tags = Callable[..., Any]


def _parsed(kind: Any, value: Any) -> Any:
    """These tags are optional, so one that makes no sense is as good as absent."""
    try:
        return kind(str(value).replace(":", "")) if value else None
    except ValueError:
        return None


def _full_moment(tags: Tags, keyword: str) -> datetime | None:
    """In the scanner's own time, as the tags without a zone are."""
    moment = _parsed(DT, tags(keyword))
    if moment is None or len(str(tags(keyword))) < len("YYYYMMDDHHMM"):
        return None
    if moment.tzinfo and (local := _parsed(DT, f"20000101{tags('TimezoneOffsetFromUTC', '')}")) and local.tzinfo:
        moment = datetime.fromtimestamp(moment.timestamp(), local.tzinfo)
    return datetime.combine(moment.date(), moment.time())


def _moment(tags: Tags, prefix: str, near: datetime | None = None) -> datetime | None:
    """From a date and a time. Without a date, or with one that can't be, the day is that which is nearest `near`."""
    day, time = _parsed(DA, tags(f"{prefix}Date")), _parsed(TM, tags(f"{prefix}Time"))
    if time is None:
        return None
    moment = datetime.combine(day or _NO_DATE, time)
    return moment - round((moment - near) / _DAY) * _DAY if near and (not day or abs(moment - near) > _DAY) else moment


def acquired(tags: Tags, near: datetime | None = None) -> datetime | None:
    whole = _full_moment(tags, "FrameAcquisitionDateTime")
    return whole or _moment(tags, "Acquisition", near) or _full_moment(tags, "AcquisitionDateTime")


def _duration_s(tags: Tags) -> float | None:
    milliseconds = tags("ActualFrameDuration", tags("FrameAcquisitionDuration"))
    return None if milliseconds is None else float(milliseconds) / 1000


def _injected(tags: Tags, start: datetime, scan_length: timedelta) -> datetime | None:
    latest, moment = start + max(scan_length, _LATEST_INJECTION), _full_moment(tags, "RadiopharmaceuticalStartDateTime")
    if moment and start - _OLDEST_INJECTION < moment <= latest:
        return moment
    time = moment.time() if moment else _parsed(TM, tags("RadiopharmaceuticalStartTime"))
    return None if time is None else latest - (latest - datetime.combine(start.date(), time)) % _DAY


def _series_start(tags: Tags, start: datetime, earliest: datetime) -> datetime | None:
    """The moment that START corrects to. Reprocessing can overwrite the series' time with a later one."""
    series = _moment(tags, "Series", start)
    if series and series <= earliest + timedelta(seconds=1):
        return series
    reference_ms, duration_s = tags("FrameReferenceTime"), _duration_s(tags)
    if reference_ms is None or duration_s is None:
        return earliest
    # The reference time is when the decaying source had its mean count rate, a little before the frame's middle.
    decay = math.log(2) * duration_s / float(tags("RadionuclideHalfLife") or math.inf)
    mean_rate_s = duration_s * (math.log(decay / -math.expm1(-decay)) / decay if decay else 0.5)
    return start + timedelta(seconds=mean_rate_s - float(reference_ms) / 1000)


def pet_timing(frames: Sequence[Tags], first_frame: Sequence[Tags]) -> PetTiming:
    """`frames` has one slice of each frame, and `first_frame` all slices of the first, whose beds may differ."""
    tags, durations = frames[0], [_duration_s(frame) for frame in frames]
    durations_s = tuple(one or 0.0 for one in durations) if None not in durations and any(durations) else None
    if (start := acquired(tags)) is None:
        return PetTiming(durations_s=durations_s)

    def since_start(moment: datetime | None) -> float | None:
        return None if moment is None else round((moment - start).total_seconds(), 3)

    starts = [since_start(acquired(frame, start)) for frame in frames]
    is_series = None not in starts and (len(set(starts)) > 1 or len(starts) == 1)
    starts_s = tuple(one or 0.0 for one in starts) if is_series else None
    injected = _injected(tags, start, timedelta(seconds=sum(durations_s or ())))
    corrected_to = _full_moment(tags, "DecayCorrectionDateTime")
    if tags("DecayCorrection") == "ADMIN":
        corrected_to = injected
    elif tags("DecayCorrection") == "START":
        corrected_to = _series_start(tags, start, min(acquired(one, start) or start for one in first_frame))
    return PetTiming(starts_s, durations_s, f"{start:%H:%M:%S}", 0, since_start(injected), since_start(corrected_to))


def _code(tags: Tags, keyword: str, part: str = "CodeMeaning") -> str:
    return str((tags(keyword) or [{}])[0].get(part, ""))


def pet_fields(frames: Sequence[Tags]) -> dict[str, Any]:
    """All but the timing. `frames` has one slice of each frame."""
    tags = frames[0]
    units = tags("Units") or _code(tags, "MeasurementUnitsCodeSequence", "CodeValue") or tags("RescaleType")
    correction = tags("DecayCorrection") or tags("DecayCorrected")
    factors = [frame("DecayFactor") for frame in frames]
    fields = {
        "Units": _UNITS.get(units, str(units)) if units and units != "US" else None,
        "ImageDecayCorrected": correction not in ("NONE", "NO") if correction else None,
        "DecayCorrectionFactor": [float(factor) for factor in factors] if all(factors) else None,
        "TracerName": str(tags("Radiopharmaceutical") or _code(tags, "RadiopharmaceuticalCodeSequence")) or None,
        "TracerRadionuclide": _code(tags, "RadionuclideCodeSequence").replace("^", "") or None,
        "RadionuclideHalfLife": float(tags("RadionuclideHalfLife", 0)) or None,
        "BodyWeight": float(tags("PatientWeight", 0)) or None,
        "Manufacturer": str(tags("Manufacturer", "")) or None,
        "ManufacturersModelName": str(tags("ManufacturerModelName", "")) or None,
        "ReconMethodName": str(tags("ReconstructionMethod", "")) or None,
        "AttenuationCorrection": str(tags("AttenuationCorrectionMethod", "")) or None,
    }
    if dose := tags("RadionuclideTotalDose"):
        # Classic PET gives becquerels, and enhanced PET and NM megabecquerels.
        is_classic = tags("Modality") == "PT" and not tags("PerFrameFunctionalGroupsSequence")
        fields |= {
            "InjectedRadioactivity": float(dose) / (1e6 if is_classic else 1),
            "InjectedRadioactivityUnits": "MBq",
        }
    return {key: value for key, value in fields.items() if value is not None}
