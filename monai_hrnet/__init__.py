"""Multimodal image registration with HRNet, for MONAI.

Names are imported when they are first used, so that the command line starts without torch or MONAI.
"""

import importlib
from typing import TYPE_CHECKING, Any

from monai_hrnet.errors import InputError, SuspectResultWarning, UsageError
from monai_hrnet.version import __version__

if TYPE_CHECKING:
    from monai_hrnet.pipeline.folder import load_result
    from monai_hrnet.pipeline.fusion import fuse, fusion_scores
    from monai_hrnet.pipeline.regions import regional_uptake
    from monai_hrnet.pipeline.registration import register

_MODULES = {
    "register": "registration",
    "load_result": "folder",
    "regional_uptake": "regions",
    "fuse": "fusion",
    "fusion_scores": "fusion",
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
    return getattr(importlib.import_module(f"{__name__}.pipeline.{_MODULES[name]}"), name)
