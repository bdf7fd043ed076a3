"""Multimodal image registration with HRNet, for MONAI.

Names are imported when they are first used, so that the command line starts without torch or MONAI.
"""

import importlib
from typing import TYPE_CHECKING, Any

from monai_hrnet.errors import InputError, SuspectResultWarning, UsageError
from monai_hrnet.version import __version__

if TYPE_CHECKING:
    from monai_hrnet.fusion.fuser import fuse, fusion_scores
    from monai_hrnet.results.folder import load_result
    from monai_hrnet.results.registration import register
    from monai_hrnet.uptake.regions import regional_uptake

_MODULES = {
    "register": "results.registration",
    "load_result": "results.folder",
    "regional_uptake": "uptake.regions",
    "fuse": "fusion.fuser",
    "fusion_scores": "fusion.fuser",
}
__all__ = [
    "InputError",
    "SuspectResultWarning",
    "UsageError",
    "__version__",
    "fuse",
    "fusion_scores",
    "load_result",
    "regional_uptake",
    "register",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
