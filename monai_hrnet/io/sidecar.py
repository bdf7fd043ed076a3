"""The BIDS sidecar of a PET."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError, reading
from monai_hrnet.io.formats import stem

# Only these are carried over: a sidecar may also hold names, dates and an institution.
_FRAME_FIELDS = ("FrameTimesStart", "FrameDuration", "FrameReferenceTime", "DecayCorrectionFactor")
_CARRIED = (
    *_FRAME_FIELDS, "TimeZero", "ScanStart", "InjectionStart", "InjectionEnd", "Units",
    "TracerName", "TracerRadionuclide", "RadionuclideHalfLife", "ModeOfAdministration",
    "InjectedRadioactivity", "InjectedRadioactivityUnits", "InjectedMass", "InjectedMassUnits",
    "SpecificRadioactivity", "SpecificRadioactivityUnits", "MolarActivity", "MolarActivityUnits",
    "ImageDecayCorrected", "ImageDecayCorrectionTime",
)  # fmt: skip


def sidecar_path(image_path: Path) -> Path:
    shouted = image_path.with_name(stem(image_path) + ".JSON")
    return shouted if shouted.exists() else shouted.with_suffix(".json")


def _inherited(image_path: Path) -> list[Path]:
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
    for path in (*_inherited(image_path), sidecar_path(image_path)):
        if path.is_file():
            with reading(path):
                fields |= {
                    key: value
                    for key, value in json.loads(path.read_bytes(), parse_constant=str).items()
                    if key in _CARRIED
                }
    path = sidecar_path(image_path)
    for key in fields.keys() & {"FrameTimesStart", "FrameDuration"}:
        try:
            values = np.array(fields[key], float).ravel()
        except (TypeError, ValueError):
            values = np.array([np.nan])
        if not np.isfinite(values).all() or (key == "FrameDuration" and ((values < 0).any() or not values.any())):
            raise InputError(f"{path}: {key} must be a list of seconds, not {fields[key]!r}.")
        if len(values) != frame_count:
            raise InputError(f"{path}: {key} lists {len(values)} frames, but {image_path.name} has {frame_count}.")
        fields[key] = values.tolist()
    return fields
