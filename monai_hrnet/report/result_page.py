"""`report.html` for one result. It names no file, as people mail it."""

import re
from typing import Any

import nibabel
import numpy as np
import torch

from monai_hrnet.alignment import Quality
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.report.comparison import Comparison
from monai_hrnet.report.motion_plot import motion_plots
from monai_hrnet.report.pages import render
from monai_hrnet.report.views import as_jpeg
from monai_hrnet.version import __version__

_THUMBNAIL_PX = 140


def result_page(
    fixed: Image,
    moving: Image,
    mapping: PointMapping,
    quality: Quality,
    settings: dict[str, Any],
    is_pet: bool,
    fusion: tuple[np.ndarray, dict[str, float]] | None = None,
    labels: Image | None = None,
) -> tuple[str, bytes]:
    """The page, and a JPEG thumbnail for a study's index. `fusion` is the colour picture and the scores."""
    centre = np.array(quality.centre_mm) if quality.centre_mm else None
    comparison = Comparison(fixed, moving, mapping, is_pet, centre, labels)
    views = comparison.three_planes(2 * _THUMBNAIL_PX) if fixed.is_volume else [comparison.picture()]
    versions = {
        "monai-hrnet": __version__,
        "torch": torch.__version__,
        "NumPy": np.__version__,
        "nibabel": nibabel.__version__,
    }
    page = render(
        "result.html",
        quality=quality,
        is_volume=fixed.is_volume,
        names=("MRI", "PET") if is_pet else ("Fixed", "Moving"),
        outlined="labels'" if labels else "brain's" if fixed.is_volume else "fixed image's",
        mosaic=comparison.mosaic() if fixed.is_volume else {"": views},
        views=views,
        plots=motion_plots(quality.frames, (moving if moving.frame_count > 1 else fixed).timing)
        if quality.frames
        else [],
        fusion=fusion,
        settings=settings | versions,
    )
    return page, as_jpeg(np.hstack([view.after for view in views]), (3 * _THUMBNAIL_PX, _THUMBNAIL_PX))


def with_verdict(page: str, quality: Quality) -> str:
    """A page of any release, with another verdict at its top."""
    page = re.sub(
        r"<header.*?</header>", lambda _: render("verdict.html", quality=quality), page, count=1, flags=re.DOTALL
    )
    return re.sub(r"<title>.*?</title>", f"<title>Registration: {quality.verdict}</title>", page, count=1)
