"""Turns a trained network into a bundle."""

import shutil
from pathlib import Path
from typing import Any

import ignite.distributed as idist
import torch
import yaml
from torch import nn

from monai_hrnet.bundles.models import read_metadata, task_settings
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.write import write_json

_CARD = """# {name}

Trained with monai-hrnet from the `{source}` recipe, starting from {start}.
`training.csv` and `training.png` in the bundle's folder show the run.

- **Data**: {data}
- **Terms**: those of the training data, and of the starting weights; see LICENSE.
- **Verdict**: any limits in `configs/metadata.json` are the source bundle's, and were not set on this data.
"""


def write_trained_bundle(
    network: nn.Module,
    architecture: dict[str, Any],
    source: Path | str,
    folder: Path | str,
    data: str,
    initial_weights: str | None = None,
    task: str | None = None,
) -> None:
    """`source`'s configs with these weights. A registration bundle keeps only `task`."""
    if idist.get_rank() > 0:
        return
    source, folder, metadata = Path(source), Path(folder), read_metadata(source)
    if task:
        task, settings = task_settings(source, task)
        metadata["tasks"] = {task: settings | {"weights": "models/model.pt"}}
        metadata["network_data_format"]["inputs"]["image"]["spatial_shape"] = [architecture["size"]] * 2
        metadata["network_data_format"]["outputs"]["pred"]["spatial_shape"] = [architecture["size"]] * 2
    start = f"the weights `{Path(initial_weights).name}`" if initial_weights else "nothing"
    card = _CARD.format(name=folder.resolve().name, source=metadata["name"], start=start, data=f"`{Path(data).name}`")
    with atomic_folder(folder, ["configs/metadata.json"]) as partial:
        shutil.copytree(source / "configs", partial / "configs", copy_function=shutil.copyfile)
        shutil.copyfile(source / "LICENSE", partial / "LICENSE")
        for name in ("models", "docs"):
            (partial / name).mkdir()
        (partial / "configs" / "network.yaml").write_text(
            yaml.safe_dump(architecture, default_flow_style=None, sort_keys=False)
        )
        write_json(partial / "configs" / "metadata.json", metadata | {"data_source": "See docs/README.md"})
        (partial / "docs" / "README.md").write_text(card, encoding="utf-8")
        torch.save(
            {key: value.cpu().contiguous() for key, value in network.state_dict().items()},
            partial / "models" / "model.pt",
        )
