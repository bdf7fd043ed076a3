"""A bundle's network, loaded once and ready to run."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import nn

from monai_hrnet.alignment.judge import Judge
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.bundles.locate import bundle_for, shipped_bundle
from monai_hrnet.bundles.metadata import WEIGHTS, read_metadata, task_entry
from monai_hrnet.bundles.networks import build_network, for_inference, pick_device, read_architecture
from monai_hrnet.choices import FUSION_BUNDLE
from monai_hrnet.errors import InputError, reading
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.hrnet import HRNet

Device = str | torch.device | None


@dataclass(frozen=True)
class Model:
    """A network, and what its bundle says about its task: all that `align` needs but the images."""

    network: HRNet
    task: str
    settings: AlignmentSettings

    @property
    def weights_id(self) -> str:
        """The fingerprint of the file that the weights came from."""
        return getattr(self.network, "weights_id", "given")


@lru_cache(maxsize=8)
def _cached_network(bundle: Path, weights: Path, _modified: int, device: torch.device) -> nn.Module:
    return for_inference(build_network(read_architecture(bundle), weights), device)


def _load_network(bundle: Path, weights: Path, device: Device) -> nn.Module:
    modified = weights.stat().st_mtime_ns if weights.exists() else 0
    return _cached_network(bundle.absolute(), weights.absolute(), modified, pick_device(device))


def load_model(
    task: str = "pet-mri", bundle: Path | str | None = None, device: Device = None, network: HRNet | None = None
) -> Model:
    """A `network` that is given takes the place of the bundle's."""
    root = bundle_for(task, bundle)
    task, entry = task_entry(root, task)
    with reading(root / "configs" / "metadata.json"):
        judges = {kind: Judge.from_json(judge) for kind, judge in entry["verdict"].items()}
        settings = AlignmentSettings(entry["content"], entry["refine"], judges, entry.get("any_turn", False))
        weights = root / entry["weights"]
    loaded = _load_network(root, weights, device) if network is None else network
    if not isinstance(loaded, HRNet):
        raise InputError(f"Registration takes an HRNet, not a {type(loaded).__name__}.")
    return Model(loaded, task, settings)


def load_fusion_network(
    weights: Path | str | None = None, bundle: Path | str | None = None, device: Device = None
) -> CDDFuse:
    root = Path(bundle) if bundle else shipped_bundle(FUSION_BUNDLE)
    read_metadata(root)
    network = _load_network(root, Path(weights) if weights else root / WEIGHTS, device)
    if not isinstance(network, CDDFuse):
        raise InputError(f"{root} is not a fusion bundle.")
    return network
