"""A bundle's `configs` folder: reading it in today's format, and writing it to a copy or over an old one."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from monai_hrnet.bundles.format_1 import migrate_config
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.metadata import read_metadata, stored_metadata
from monai_hrnet.choices import FUSION_BUNDLE
from monai_hrnet.errors import InputError, UsageError, reading
from monai_hrnet.io.atomic import atomic_folder

_WORKFLOWS = ("inference.yaml", "evaluate.yaml", "train.yaml", "export.yaml")
_WRITTEN_AT = re.compile(r"^(\s+written_at:).*$", re.MULTILINE)
_OLD_CONFIGS = "configs_format_1"


def as_yaml(config: dict[str, Any]) -> str:
    return yaml.safe_dump(config, sort_keys=False, width=1000, allow_unicode=True)


def as_json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"


def _texts(bundle: Path) -> dict[str, str]:
    paths = (path for path in (bundle / "configs").iterdir() if path.suffix in (".yaml", ".json", ".conf"))
    return {path.name: path.read_text(encoding="utf-8-sig") for path in paths if not path.name.startswith(".")}


def read_configs(bundle: Path) -> dict[str, str]:
    """Each file's text by its name."""
    metadata = read_metadata(bundle)
    with reading(bundle / "configs"):
        texts = _texts(bundle)
        if stored_metadata(bundle)["format_version"] > 1:
            return texts
        contents = {entry["content"] for entry in metadata.get("tasks", {}).values()}
        kind = "hrnet_pet_mri" if "pet" in contents else "hrnet_rgb" if contents else FUSION_BUNDLE
        shipped = _texts(shipped_bundle(kind))
        for name in texts.keys() & set(_WORKFLOWS):
            texts[name] = as_yaml(migrate_config(yaml.safe_load(texts[name]), yaml.safe_load(shipped[name])))
    return shipped | texts | {"metadata.json": as_json(metadata)}


def write_configs(texts: dict[str, str], folder: Path, final_folder: Path) -> None:
    """Into `folder`, which will become `final_folder`. Each config is told where that is."""
    (folder / "configs").mkdir(exist_ok=True)
    place = json.dumps(str(final_folder.resolve()), ensure_ascii=False)
    for name, text in texts.items():
        stamped = _WRITTEN_AT.sub(lambda match: f"{match[1]} {place}", text)
        (folder / "configs" / name).write_text(stamped, encoding="utf-8")


def check_bundle_folder(folder: Path) -> None:
    """A project has a LICENSE and docs of its own, which no `--overwrite` means to give up."""
    taken = [name for name in ("LICENSE", "docs/README.md") if (folder / name).exists()]
    try:
        if taken:
            stored_metadata(folder)
    except InputError:
        raise UsageError(
            f"{folder / taken[0]} is not a bundle's, and is never replaced; choose another folder."
        ) from None


def copy_bundle(name: str, folder: Path, overwrite: bool = False) -> None:
    source = shipped_bundle(name)
    if folder.resolve() == source.resolve():
        raise UsageError(f"{folder} is the shipped bundle itself.")
    check_bundle_folder(folder)
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise UsageError(f"{folder} is not empty; choose another folder, or pass --overwrite.")
    with atomic_folder(folder) as partial:
        # Not copytree, which would give the copy the installed folders' permissions in place of the user's own.
        for path in (path for path in source.rglob("*") if path.is_file()):
            target = partial / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        write_configs(read_configs(source), partial, folder)


def upgrade_bundle(folder: Path) -> bool:
    """Rewrites the configs for today's format and for where they now lie. Returns whether the format was older."""
    texts, is_old = read_configs(folder), stored_metadata(folder)["format_version"] == 1
    if is_old and not (folder / _OLD_CONFIGS).exists():
        with atomic_folder(folder / _OLD_CONFIGS) as partial:
            shutil.copytree(folder / "configs", partial, dirs_exist_ok=True)
    with atomic_folder(folder) as partial:
        write_configs(texts, partial, folder)
    return is_old
