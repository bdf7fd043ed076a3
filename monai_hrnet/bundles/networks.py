"""Builds a bundle's network from `configs/network.yaml`, without MONAI's slow import."""

import copy
import pkgutil
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import nn

from monai_hrnet.errors import InputError, UsageError, one_line, reading
from monai_hrnet.host import own_settings
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.cddfuse.published import PARTS, from_published
from monai_hrnet.networks.hrnet import HRNet


def read_architecture(bundle_root: Path | str, **changes: Any) -> dict[str, Any]:
    path = Path(bundle_root) / "configs" / "network.yaml"
    if not path.is_file():
        raise InputError(
            f"{bundle_root} is not a bundle: it has no configs/network.yaml. If it has moved, set bundle_root."
        )
    with reading(path):
        return yaml.safe_load(path.read_bytes()) | changes


def _construct(architecture: dict[str, Any]) -> nn.Module:
    arguments = dict(architecture)
    network = pkgutil.resolve_name(arguments.pop("_target_"))(**arguments)
    return network.to(memory_format=torch.channels_last)


@own_settings()
def build_network(architecture: dict[str, Any], weights: Path | str | None = None) -> nn.Module:
    """With `weights`, or else untrained. A CDDFuse checkpoint in its authors' layout gives their full-width network."""
    if not weights:
        return _construct(architecture)
    if not Path(weights).is_file():
        raise InputError(f"{weights}: the weights are missing; no such file.")
    # The starting values are thrown away, so they shouldn't use up the caller's random numbers.
    with reading(weights), torch.random.fork_rng(devices=[]):
        state = torch.load(weights, map_location="cpu", weights_only=True)
        is_published = PARTS[0] in state
        network = _construct({"_target_": f"{CDDFuse.__module__}.CDDFuse"} if is_published else architecture)
        try:
            network.load_state_dict(from_published(state) if is_published else state)
        except (RuntimeError, KeyError) as error:
            kind = type(network).__name__
            raise InputError(f"{weights}: not a {kind} checkpoint of this size ({one_line(error)[:300]}).") from None
    vars(network).update(weights_id=fingerprint(Path(weights)), is_published=is_published)
    return network


def pick_device(device: str | torch.device | None) -> torch.device:
    """By default CUDA, where there is one."""
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=chosen)
    except RuntimeError, AssertionError, ImportError:
        raise UsageError(f"The device {str(device)!r} is not available here; try cpu.") from None
    return chosen


@own_settings()
def for_inference(network: nn.Module, device: str | torch.device | None = None) -> nn.Module:
    """A quicker copy on `device`, which can't be trained."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    return (network.fold_norms() if isinstance(network, HRNet) else network).to(pick_device(device))
