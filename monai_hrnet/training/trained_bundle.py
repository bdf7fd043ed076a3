"""Turns a trained network into a bundle."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import nn

from monai_hrnet.bundles.configs import as_json, as_yaml, check_bundle_folder, read_configs, write_configs
from monai_hrnet.bundles.metadata import WEIGHTS
from monai_hrnet.bundles.models import load_model
from monai_hrnet.bundles.networks import for_inference
from monai_hrnet.bundles.running import running_config
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.ownership import Ledger, checksums
from monai_hrnet.processes import is_first_process
from monai_hrnet.training.calibration import refit_judges

_CARD = """# {name}

Trained with monai-hrnet from the `{source}` recipe, starting from {start}.
`configs/train.yaml` is the recipe as it was run, and `training.csv` and `training.png` show the run.

- **Data**: `{data}`
- **Terms**: those of the training data, and of the starting weights; see LICENSE.
"""
_REFITTED = "- **Verdict**: the source bundle's, fitted again for {kind}s on `{data}`.\n"
_INHERITED = "- **Verdict**: the source bundle's. It was not fitted to these weights, so don't rely on it.\n"


def _plain(value: Any) -> Any:
    """An object that a program put into the config can only be named."""
    return str(value) if isinstance(value, Path | torch.device) else f"<{type(value).__name__}>"


def _holds(folder: Path, state: dict[str, torch.Tensor]) -> bool:
    """Whether this run has been written already, and perhaps been edited since."""
    if not all((folder / name).is_file() for name in (WEIGHTS, "configs/metadata.json")):
        return False
    written = torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True)
    return written.keys() == state.keys() and all(torch.equal(written[key], value) for key, value in state.items())


def write_trained_bundle(
    network: nn.Module,
    architecture: dict[str, Any],
    source: Path | str,
    folder: Path | str,
    config_id: int,
    data: str,
    initial_weights: str | None = None,
    task: str | None = None,
    verdict_dir: Path | str | None = None,
    orientation: str | None = None,
    overwrite: bool = False,
) -> None:
    """`source`'s configs with these weights, and with the running config as its recipe.

    A registration bundle keeps only `task`, whose verdict is fitted again on the aligned pairs in `verdict_dir`.
    """
    if not is_first_process():
        return
    source, folder = Path(source), Path(folder)
    check_bundle_folder(folder)
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    if _holds(folder, state) and not overwrite:
        return
    texts = read_configs(source)
    metadata = json.loads(texts["metadata.json"]) | {"data_source": "See docs/README.md"}
    start = f"the weights `{Path(initial_weights).name}`" if initial_weights else "nothing"
    card = _CARD.format(name=folder.resolve().name, source=metadata["name"], start=start, data=Path(data).name)
    if task:
        model = load_model(task, source, network=for_inference(network, next(network.parameters()).device))  # type: ignore[arg-type]
        has_pairs = verdict_dir is not None and (Path(verdict_dir) / "fixed").is_dir()
        refitted = refit_judges(model, Path(str(verdict_dir)), orientation) if has_pairs else {}
        card += (
            "".join(_REFITTED.format(kind=kind, data=Path(str(verdict_dir)).name) for kind in refitted) or _INHERITED
        )
        verdict = {kind: judge.to_json() for kind, judge in {**model.settings.judges, **refitted}.items()}
        metadata["tasks"] = {model.task: metadata["tasks"][model.task] | {"weights": WEIGHTS, "verdict": verdict}}
        for port in (
            metadata["network_data_format"]["inputs"]["image"],
            metadata["network_data_format"]["outputs"]["pred"],
        ):
            port["spatial_shape"] = [architecture["size"]] * 2
    recipe = json.loads(json.dumps(running_config(config_id), default=_plain))
    recipe["bundle_root"] = yaml.safe_load(texts["train.yaml"])["bundle_root"]
    texts |= {"metadata.json": as_json(metadata), "network.yaml": as_yaml(architecture), "train.yaml": as_yaml(recipe)}
    with atomic_folder(folder, last="configs/metadata.json") as partial:
        write_configs(texts, partial, folder)
        shutil.copyfile(source / "LICENSE", partial / "LICENSE")
        for name in ("models", "docs"):
            (partial / name).mkdir()
        (partial / "docs" / "README.md").write_text(card, encoding="utf-8")
        torch.save(state, partial / WEIGHTS)
        written, ledger = checksums(partial), Ledger.read(folder)
        ledger.claim(written, [], overwrite)
        ledger.add(written, partial)
