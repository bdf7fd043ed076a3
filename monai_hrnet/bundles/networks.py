"""Builds a bundle's network from `configs/network.yaml`, without MONAI's slow import."""

import pkgutil
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import nn


def read_architecture(bundle_root: Path | str, **changes: Any) -> dict[str, Any]:
    return yaml.safe_load((Path(bundle_root) / "configs" / "network.yaml").read_text(encoding="utf-8")) | changes


def build_network(architecture: dict[str, Any], weights: Path | str | None = None) -> nn.Module:
    arguments = dict(architecture)
    network = pkgutil.resolve_name(arguments.pop("_target_"))(**arguments)
    if weights:
        network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    return network.to(memory_format=torch.channels_last)
