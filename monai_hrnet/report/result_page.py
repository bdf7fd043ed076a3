"""`report.html` for one result."""

from typing import Any

import nibabel
import numpy as np
import torch

from monai_hrnet.alignment.quality import Quality
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.report.comparison import compare
from monai_hrnet.report.pages import render
from monai_hrnet.report.views import data_url
from monai_hrnet.version import __version__


def result_page(
    fixed: Image,
    moving: Image,
    mapping: PointMapping,
    quality: Quality,
    settings: dict[str, Any],
    fusion: tuple[np.ndarray, dict[str, float]] | None = None,
) -> str:
    """`fusion` is the colour picture and the scores."""
    centre = np.array(quality.centre_mm) if quality.centre_mm else None
    is_pet = settings["content"] == "pet" and not settings["inverted"]
    return render(
        "result.html",
        quality=quality,
        fixed=fixed,
        moving=moving,
        panels=compare(fixed, moving, mapping, is_pet, centre),
        fusion=fusion,
        settings=settings,
        versions={
            "monai-hrnet": __version__,
            "torch": torch.__version__,
            "NumPy": np.__version__,
            "nibabel": nibabel.__version__,
        },
        data_url=data_url,
    )
