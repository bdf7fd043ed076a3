"""Where the shipped bundles are."""

from functools import cache
from pathlib import Path

from monai_hrnet.choices import BUNDLE_OF_TASK, BUNDLES
from monai_hrnet.errors import check_choice


@cache
def shipped_bundle(name: str) -> Path:
    """Inside an installed wheel, or at the top of a checkout."""
    check_choice("bundle", name, BUNDLES)
    here = Path(__file__).parent
    checkout = here.parents[1] / "bundles" / name
    return checkout if checkout.is_dir() and not (here / "shipped").is_dir() else here / "shipped" / name


def bundle_for(task: str, bundle: Path | str | None) -> Path:
    return Path(bundle) if bundle else shipped_bundle(BUNDLE_OF_TASK[check_choice("task", task, BUNDLE_OF_TASK)])
