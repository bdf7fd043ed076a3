"""A registration bundle, loaded once and ready to run."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.networks import build_network, read_architecture
from monai_hrnet.choices import BUNDLE_OF_TASK, FUSION_BUNDLE
from monai_hrnet.errors import InputError, UsageError, check_choice, one_line, reading
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.cddfuse.published import PARTS, from_published
from monai_hrnet.networks.hrnet import HRNet

BUNDLE_FORMAT = 1


@dataclass(frozen=True)
class Model:
    """A network with its task's settings from `metadata.json`."""

    network: HRNet
    task: str
    settings: AlignmentSettings
    weights_id: str = ""


def read_metadata(bundle: Path | str) -> dict[str, Any]:
    path = Path(bundle) / "configs" / "metadata.json"
    if not path.is_file():
        raise InputError(f"{bundle} is not a bundle: it has no configs/metadata.json.")
    with reading(path):
        metadata = json.loads(path.read_bytes())
        if metadata["format_version"] > BUNDLE_FORMAT:
            raise InputError(f"{bundle} has format {metadata['format_version']}, from a newer monai-hrnet; upgrade it.")
    return metadata


def task_settings(bundle: Path | str, task: str) -> tuple[str, dict[str, Any]]:
    """A bundle with one task needs no `task`."""
    tasks = read_metadata(bundle).get("tasks")
    if not tasks:
        raise InputError(f"{bundle} is not a registration bundle.")
    task = next(iter(tasks)) if len(tasks) == 1 else check_choice("task", task, tasks)
    return task, tasks[task]


def bundle_for(task: str, bundle: Path | str | None) -> Path:
    return Path(bundle) if bundle else shipped_bundle(BUNDLE_OF_TASK[check_choice("task", task, BUNDLE_OF_TASK)])


def pick_device(device: str | torch.device | None) -> torch.device:
    """By default CUDA, where there is one."""
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=chosen)
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"The device {str(device)!r} is not available here; try cpu.") from None
    return chosen


@lru_cache(maxsize=8)
def _load(bundle: Path, weights: Path, _modified: int, device: torch.device) -> tuple[HRNet, str]:
    with reading(weights):
        network = build_network(read_architecture(bundle), weights)
    assert isinstance(network, HRNet)
    return network.fold_norms().to(device), fingerprint(weights)


def load_model(
    task: str = "pet-mri", bundle: Path | str | None = None, device: str | torch.device | None = None
) -> Model:
    root = bundle_for(task, bundle)
    task, settings = task_settings(root, task)
    weights = (root / settings["weights"]).absolute()
    if not weights.is_file():
        raise InputError(f"{weights}: the bundle's weights are missing.")
    network, weights_id = _load(root.absolute(), weights, weights.stat().st_mtime_ns, pick_device(device))
    return Model(
        network, task, AlignmentSettings(settings["content"], settings["refine"], settings["limits"]), weights_id
    )


@lru_cache(maxsize=4)
def _load_fusion(bundle: Path, weights: Path, _modified: int, device: torch.device) -> tuple[CDDFuse, bool]:
    with reading(weights):
        state = torch.load(weights, map_location="cpu", weights_only=True)
        published = PARTS[0] in state
        network = CDDFuse() if published else build_network(read_architecture(bundle))
        try:
            network.load_state_dict(from_published(state) if published else state)
        except (RuntimeError, KeyError) as error:
            raise InputError(f"{weights}: not a CDDFuse checkpoint of this size ({one_line(error)[:300]}).") from None
    assert isinstance(network, CDDFuse)
    return network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last), published  # type: ignore[call-overload]


def load_fusion_network(
    weights: Path | str | None = None, bundle: Path | str | None = None, device: str | torch.device | None = None
) -> tuple[CDDFuse, bool]:
    """The network, and whether `weights` is a checkpoint in the published layout."""
    root = Path(bundle).absolute() if bundle else shipped_bundle(FUSION_BUNDLE)
    read_metadata(root)
    path = Path(weights).absolute() if weights else root / "models" / "model.pt"
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    return _load_fusion(root, path, path.stat().st_mtime_ns, pick_device(device))
