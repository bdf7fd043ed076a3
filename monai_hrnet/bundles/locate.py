"""Where bundles are."""

import inspect
import shutil
from functools import cache
from pathlib import Path

from monai_hrnet.choices import BUNDLES
from monai_hrnet.errors import UsageError, check_choice
from monai_hrnet.io.atomic import atomic_folder


@cache
def shipped_bundle(name: str) -> Path:
    """Inside an installed wheel, or at the top of a checkout."""
    check_choice("bundle", name, BUNDLES)
    here = Path(__file__).parent
    checkout = here.parents[1] / "bundles" / name
    return checkout if checkout.is_dir() and not (here / "shipped").is_dir() else here / "shipped" / name


def copy_bundle(name: str, folder: Path, overwrite: bool = False) -> None:
    source = shipped_bundle(name)
    if folder.resolve() == source.resolve():
        raise UsageError(f"{folder} is the shipped bundle itself.")
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise UsageError(f"{folder} is not empty; choose another folder, or pass --overwrite.")
    with atomic_folder(folder) as partial:
        shutil.copytree(source, partial, dirs_exist_ok=True, copy_function=shutil.copyfile)


def running_bundle(name: str) -> str:
    """The folder of the config that MONAI is running, or else of the shipped bundle `name`.

    MONAI doesn't tell a config where it lies. With a relative `bundle_root`, a copied or retrained bundle that is
    run from another folder would fail, or worse, load another bundle's weights.
    """
    frame = inspect.currentframe()
    while frame := frame.f_back if frame else None:
        if str(frame.f_globals.get("__name__")).startswith("monai.bundle"):
            configs = getattr(frame.f_locals.get("self"), "__dict__", {}).get("config_root_path")
            if files := frame.f_locals.get("config_file_"):
                configs = Path(files[0] if isinstance(files, list | tuple) else files).parent
            if configs and (configs / "network.yaml").exists():
                return str(configs.resolve().parent)
    return str(shipped_bundle(name))
