"""A PET series' timing, units, tracer and dose, under their BIDS names. No date or identifier is read out."""

from collections.abc import Callable, Sequence
from typing import Any

from pydicom.valuerep import TM

_UNITS = {"BQML": "Bq/mL", "GML": "g/mL", "CNTS": "counts"}
_DAY_S = 86400

Tags = Callable[[str], Any]


def _seconds(time: Any) -> float:
    parsed = TM(str(time))
    return parsed.hour * 3600 + parsed.minute * 60 + parsed.second + parsed.microsecond / 1e6


def _timing(frames: Sequence[Tags], injected: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    durations = [frame("ActualFrameDuration") or frame("FrameAcquisitionDuration") for frame in frames]
    if all(durations):
        fields["FrameDuration"] = [float(duration) / 1000 for duration in durations]
    starts = [frame("AcquisitionTime") or str(frame("FrameAcquisitionDateTime") or "")[8:21] for frame in frames]
    if not all(starts):
        return fields

    def since_start(time: Any) -> float:
        return round((_seconds(time) - _seconds(starts[0]) + _DAY_S / 2) % _DAY_S - _DAY_S / 2, 3)  # over midnight too

    fields |= {"TimeZero": TM(str(starts[0])).strftime("%H:%M:%S"), "ScanStart": 0}
    if len(set(map(str, starts))) == len(starts):
        fields["FrameTimesStart"] = [since_start(start) for start in starts]
    if injected:
        fields["InjectionStart"] = since_start(injected)
    if corrected_to := {"START": frames[0]("SeriesTime"), "ADMIN": injected}.get(frames[0]("DecayCorrection")):
        fields["ImageDecayCorrectionTime"] = since_start(corrected_to)
    return fields


def pet_sidecar(frames: Sequence[Tags]) -> dict[str, Any]:
    """`frames` look up the tags of one slice from each frame."""
    first = frames[0]
    drug = (first("RadiopharmaceuticalInformationSequence") or [{}])[0]
    fields = _timing(frames, drug.get("RadiopharmaceuticalStartTime"))
    if units := first("Units"):
        fields["Units"] = _UNITS.get(units, str(units))
    if correction := first("DecayCorrection"):
        fields["ImageDecayCorrected"] = correction != "NONE"
    if all(frame("DecayFactor") for frame in frames):
        fields["DecayCorrectionFactor"] = [float(frame("DecayFactor")) for frame in frames]
    if tracer := drug.get("Radiopharmaceutical"):
        fields["TracerName"] = str(tracer)
    if nuclides := drug.get("RadionuclideCodeSequence"):
        fields["TracerRadionuclide"] = str(nuclides[0].get("CodeMeaning", "")).replace("^", "")
    if half_life := drug.get("RadionuclideHalfLife"):
        fields["RadionuclideHalfLife"] = float(half_life)
    if dose := drug.get("RadionuclideTotalDose"):
        # Classic PET gives becquerels, and enhanced PET megabecquerels.
        megabecquerels = float(dose) / (1 if first("PerFrameFunctionalGroupsSequence") else 1e6)
        fields |= {"InjectedRadioactivity": megabecquerels, "InjectedRadioactivityUnits": "MBq"}
    return fields
