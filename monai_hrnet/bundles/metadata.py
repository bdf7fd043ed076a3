"""A bundle's `metadata.json`, in today's format whichever format it was written in."""

import json
from pathlib import Path
from typing import Any

from monai_hrnet.bundles.format_1 import migrate_metadata
from monai_hrnet.errors import InputError, check_choice, reading

BUNDLE_FORMAT = 2
WEIGHTS = "models/model.pt"


def stored_metadata(bundle: Path | str) -> dict[str, Any]:
    path = Path(bundle) / "configs" / "metadata.json"
    if not path.is_file():
        raise InputError(f"{bundle} is not a bundle: it has no configs/metadata.json.")
    with reading(path):
        metadata = json.loads(path.read_bytes())
        if metadata["format_version"] > BUNDLE_FORMAT:
            raise InputError(f"{bundle} has format {metadata['format_version']}, from a newer monai-hrnet; upgrade it.")
    return metadata


def read_metadata(bundle: Path | str) -> dict[str, Any]:
    metadata = stored_metadata(bundle)
    with reading(Path(bundle) / "configs" / "metadata.json"):
        return migrate_metadata(metadata) if metadata["format_version"] == 1 else metadata


def task_entry(bundle: Path | str, task: str) -> tuple[str, dict[str, Any]]:
    """The task's name and its entry. A bundle with one task gives that one, whatever `task` is."""
    tasks = read_metadata(bundle).get("tasks")
    if not tasks:
        raise InputError(f"{bundle} is not a registration bundle.")
    task = next(iter(tasks)) if len(tasks) == 1 else check_choice("task", task, tasks)
    return task, tasks[task]


def task_weights(bundle_root: Path | str, task: str | None = None) -> str:
    """The path of a task's weights, or of `models/model.pt`."""
    return str(Path(bundle_root) / (task_entry(bundle_root, task)[1]["weights"] if task else WEIGHTS))
