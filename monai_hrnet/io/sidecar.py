"""The BIDS sidecar of a PET."""

import json
from pathlib import Path
from typing import Any

from monai_hrnet.errors import reading
from monai_hrnet.io.formats import stem
from monai_hrnet.io.timing import PetTiming

# Only these are carried over: a sidecar may also hold names, dates and an institution.
_CARRIED = (
    "FrameTimesStart", "FrameDuration", "FrameReferenceTime", "DecayCorrectionFactor",
    "TimeZero", "ScanStart", "InjectionStart", "InjectionEnd", "Units",
    "TracerName", "TracerRadionuclide", "RadionuclideHalfLife", "ModeOfAdministration",
    "TracerMolecularWeight", "TracerMolecularWeightUnits", "Purity",
    "InjectedRadioactivity", "InjectedRadioactivityUnits", "InjectedMass", "InjectedMassUnits",
    "InjectedMassPerWeight", "InjectedMassPerWeightUnits", "InjectedVolume",
    "InfusionRadioactivity", "InfusionStart", "InfusionSpeed", "InfusionSpeedUnits",
    "SpecificRadioactivity", "SpecificRadioactivityUnits", "MolarActivity", "MolarActivityUnits",
    "ImageDecayCorrected", "ImageDecayCorrectionTime", "BodyWeight", "BodyWeightUnits", "BodyPart",
    "Manufacturer", "ManufacturersModelName", "AcquisitionMode", "AttenuationCorrection", "DoseCalibrationFactor",
    "ReconMethodName", "ReconMethodParameterLabels", "ReconMethodParameterUnits", "ReconMethodParameterValues",
    "ReconMethodImplementationVersion", "ReconFilterType", "ReconFilterSize",
    "ScaleFactor", "ScatterFraction", "PromptRate", "RandomRate", "SinglesRate",
)  # fmt: skip


def sidecar_path(image_path: Path) -> Path:
    shouted = image_path.with_name(stem(image_path) + ".JSON")
    return shouted if shouted.exists() else shouted.with_suffix(".json")


def inherited_sidecars(image_path: Path) -> list[Path]:
    """In a BIDS data set, the sidecars that apply to an image from above, the most general first."""
    folders = list(image_path.absolute().parents)[:4]
    depth = next((i for i, folder in enumerate(folders) if (folder / "dataset_description.json").exists()), -1)
    parts = stem(image_path).split("_")
    found = [
        path
        for folder in folders[: depth + 1][::-1]
        for path in sorted(folder.glob("*.json"), key=lambda p: len(p.name))
    ]
    return [path for path in found if path.stem.split("_")[-1] == parts[-1] and set(path.stem.split("_")) <= set(parts)]


def read_sidecar(image_path: Path, frame_count: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    paths = [path for path in (*inherited_sidecars(image_path), sidecar_path(image_path)) if path.is_file()]
    for path in paths:
        with reading(path):
            content = json.loads(path.read_bytes(), parse_constant=str)
            fields |= {key: value for key, value in content.items() if key in _CARRIED}
    return fields | PetTiming.from_bids(fields, frame_count, str(paths[-1])).to_bids() if paths else {}


def holds_only_carried_fields(path: Path) -> bool:
    try:
        return set(json.loads(path.read_bytes())) <= set(_CARRIED)
    except OSError, ValueError, TypeError:
        return False
