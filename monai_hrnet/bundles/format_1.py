"""Bundles of format 1, which had a limit for each check and whose configs named modules that have since moved."""

import json
from importlib.resources import files
from typing import Any

_SETTING_TYPES = (str, int, float, bool, list, type(None))
_RENAMED = {
    "monai_hrnet.bundles.networks.read_architecture": "monai_hrnet.bundles.read_architecture",
    "monai_hrnet.bundles.networks.build_network": "monai_hrnet.bundles.build_network",
    "monai_hrnet.engines.muon.ConvMuon": "monai_hrnet.training.ConvMuon",
    "monai_hrnet.data.simulated.SimulatedSlices": "monai_hrnet.training.SimulatedSlices",
    "monai_hrnet.data.photographs.PhotographPairs": "monai_hrnet.training.PhotographPairs",
    "monai_hrnet.data.volumes.VolumeSlices": "monai_hrnet.training.VolumeSlices",
    "monai_hrnet.data.fusion.FusionPatches": "monai_hrnet.training.FusionPatches",
    "monai_hrnet.engines.objectives.HRNetTrainingInferer": "monai_hrnet.training.HRNetTrainingInferer",
    "monai_hrnet.engines.objectives.RegistrationObjective": "monai_hrnet.training.RegistrationObjective",
    "monai_hrnet.engines.objectives.FusionObjective": "monai_hrnet.training.FusionObjective",
    "monai_hrnet.engines.handlers.EpochValidation": "monai_hrnet.training.EpochValidation",
    "monai_hrnet.engines.handlers.CurveWriter": "monai_hrnet.training.CurveWriter",
}


def migrate_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Each task gets the verdict that was fitted to that release's weights, which its own started from."""
    verdicts = json.loads(files("monai_hrnet.bundles").joinpath("format_1_verdicts.json").read_bytes())
    migrated: dict[str, Any] = metadata | {"format_version": 2}
    for task, entry in metadata.get("tasks", {}).items():
        nearest = "pet-mri" if entry["content"] == "pet" else task if task in verdicts else "rgb-nir"
        verdict = {kind: judge for kind, judge in verdicts[nearest].items() if kind in entry["limits"]}
        kept = {key: value for key, value in entry.items() if key != "limits"}
        migrated["tasks"] = migrated["tasks"] | {task: kept | {"verdict": verdict}}
    return migrated


def _renamed(config: Any) -> Any:
    if isinstance(config, dict):
        return {key: _renamed(value) for key, value in config.items()}
    if isinstance(config, list):
        return [_renamed(value) for value in config]
    return _RENAMED.get(config, config)


def migrate_config(old: dict[str, Any], shipped: dict[str, Any]) -> dict[str, Any]:
    """A recipe is kept whole, under today's names. Other configs are today's, with the old one's settings."""
    if "train" not in old:
        settings = {key: value for key, value in old.items() if isinstance(value, _SETTING_TYPES) and key != "run"}
        return shipped | settings
    recipe = _renamed(old) | {key: shipped[key] for key in ("bundle_root", "write_bundle")}
    if recipe["train"]["inferer"] == {"_target_": "monai.inferers.SimpleInferer"}:
        recipe["train"]["inferer"] = shipped["train"]["inferer"]
        recipe["train"]["objective"]["inferer"] = "@train::inferer"
    return recipe
