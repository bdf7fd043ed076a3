"""Trains on a user's folder, by running a bundle's own `train` config with their data in place of its own."""

import json
from pathlib import Path
from typing import Any

import torch
import yaml
from monai.bundle import ConfigParser

from monai_hrnet.bundles.configs import check_bundle_folder, read_configs
from monai_hrnet.bundles.locate import bundle_for
from monai_hrnet.bundles.metadata import WEIGHTS, task_entry
from monai_hrnet.bundles.networks import pick_device
from monai_hrnet.errors import UsageError, reading
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.pair_folder import check_pairs
from monai_hrnet.io.write import write_json
from monai_hrnet.processes import process_group

_RECIPE, _CHECKPOINT = "recipe.json", "checkpoint.pt"
_FIRST_RATE, _TUNING_RATE = 0.006, 0.002


def _claim(output: Path, recipe: dict[str, Any], epochs: int, overwrite: bool) -> None:
    """A folder with the same recipe is resumed. Anything else in it needs `overwrite`."""
    if output.is_file():
        raise UsageError(f"{output} is a file, not a folder.")
    check_bundle_folder(output)
    if overwrite or not (output.is_dir() and any(output.iterdir())):
        return
    with reading(output / _RECIPE):
        earlier = json.loads((output / _RECIPE).read_bytes()) if (output / _RECIPE).is_file() else {}
    changed = [key for key, value in earlier.items() if recipe.get(key) != value]
    if changed or not earlier:
        held = f"a run with other {' and '.join(changed)}" if changed else "something other than this training run"
        raise UsageError(f"{output} holds {held}; choose another folder, or pass --overwrite.")
    done = (
        len(torch.load(output / _CHECKPOINT, "cpu", weights_only=True)["history"])
        if (output / _CHECKPOINT).is_file()
        else 0
    )
    if epochs > done:
        Ledger.read(output).claim(
            ("configs/metadata.json", "configs/train.yaml", "docs/README.md", WEIGHTS), [], overwrite
        )


def train_bundle(
    data: Path | str,
    output: Path | str,
    task: str = "pet-mri",
    bundle: Path | str | None = None,
    from_scratch: bool = False,
    epochs: int = 10,
    steps_per_epoch: int = 100,
    batch_size: int = 12,
    seed: int = 0,
    orientation: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> list[dict[str, float]]:
    """`data` has `fixed/` and `moving/`, or `train/` and perhaps `val/` that do. Returns a row for each epoch."""
    data, output, source = Path(data), Path(output), bundle_for(task, bundle)
    task, settings = task_entry(source, task)
    if output.resolve() == source.resolve():
        raise UsageError(f"{output} is the bundle that training starts from; choose another folder.")
    training = data / "train" if (data / "train").is_dir() else data
    recipe = {"data": str(data.resolve()), "task": task, "from_scratch": from_scratch, "start": source.resolve().name}
    recipe |= {"steps_per_epoch": steps_per_epoch, "batch_size": batch_size, "seed": seed}  # type: ignore[dict-item]
    recipe["pairs"] = "-".join(fingerprint(folder) for folder in (training / "fixed", training / "moving"))
    _claim(output, recipe, epochs, overwrite)
    volumes = check_pairs(training, orientation)
    has_val = (data / "val").is_dir()
    validates = has_val and not check_pairs(data / "val", orientation)
    if volumes and "volume" not in settings["verdict"]:
        raise UsageError(f"The {task} weights take pictures, and {training} holds volumes; use --task pet-mri.")
    dataset: dict[str, Any] = {
        "size": "$@architecture['size']",
        "samples_per_epoch": "$@steps_per_epoch * @batch_size",
        "seed": "@seed",
    }
    if volumes:
        dataset |= {
            "_target_": "monai_hrnet.training.VolumeSlices",
            "folder": str(training.resolve()),
            "orientation": orientation,
        }
    else:
        dataset |= {"_target_": "monai_hrnet.training.PhotographPairs", "folders": {str(training.resolve()): 1}}
        dataset |= {"channels": "$@architecture['in_channels']", "content": settings["content"]}
    with process_group(pick_device(device)) as (rank, processes, own_device):
        if processes > 1:
            torch.distributed.barrier()  # all have looked at the folder before one writes to it
        if rank == 0:
            if overwrite:
                (output / _CHECKPOINT).unlink(missing_ok=True)
            write_json(output / _RECIPE, recipe)
        if processes > 1:
            torch.distributed.barrier()
        config = ConfigParser()
        config.read_config(yaml.safe_load(read_configs(source)["train.yaml"]))
        config.update(
            {
                "bundle_root": str(source.resolve()),
                "dataset_dir": str(data.resolve()),
                "output_dir": str(output.resolve()),
                "device": str(own_device),
                "task": task,
                "epochs": epochs,
                "batch_size": batch_size,
                "train::dataset": dataset,
                "validation_dir": str(data.resolve() / "val") if validates else None,
                "write_bundle::verdict_dir": str((data / "val" if has_val else training).resolve()),
                "write_bundle::orientation": orientation,
                "write_bundle::overwrite": overwrite,
                "steps_per_epoch": steps_per_epoch,
                "seed": seed,
                "initial_weights": None if from_scratch else str(source.resolve() / settings["weights"]),
            }
            | {"learning_rate": _FIRST_RATE if from_scratch else _TUNING_RATE}
        )
        torch.manual_seed(seed)
        trainer = config.get_parsed_content("train::trainer")
        trainer.run()
        config.get_parsed_content("write_bundle")()
    return trainer.history
