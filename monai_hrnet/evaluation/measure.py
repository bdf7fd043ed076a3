"""A method's result on one case, as a row of figures."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monai_hrnet.alignment.picture_search import picture_aligner
from monai_hrnet.bundles.models import Model
from monai_hrnet.errors import InputError
from monai_hrnet.evaluation.cases import Case
from monai_hrnet.fusion.fuser import Fuser, fusion_scores
from monai_hrnet.geometry.flows import warp
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.intensity.pictures import network_channels
from monai_hrnet.io.image import Image
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.metrics import CrossCorrelationMetric, EndPointErrorMetric, FoldingMetric, WarpedErrorMetric
from monai_hrnet.results.registration import Registrar

Row = dict[str, Any]
FAILURE = 5.0  # pixels or millimetres


@dataclass(frozen=True)
class Outcome:
    """`flow` is (1, 2, h, w)."""

    flow: Tensor
    seconds: float
    verdict: str | None = None


Method = Callable[[Case], Outcome]


def flow_of(mapping: PointMapping, picture: Image) -> Tensor:
    """Between two pictures, whose world runs against their columns and rows."""
    return torch.from_numpy(-mapping.displacement(picture.grid)[1::-1, ..., 0].swapaxes(1, 2))[None]


def hrnet_method(model: Model, transform: str, single_pass: bool = False) -> Method:
    """The whole pipeline, with its verdict and resampling; or only the network's first pass."""
    registrar = Registrar(transform)

    def run(case: Case) -> Outcome:
        start, verdict = time.perf_counter(), None
        if single_pass:
            mapping = picture_aligner(model.network, case.fixed, case.moving, model.settings).single_pass(transform)
        else:
            result = registrar(case.fixed, case.moving, model)
            mapping, verdict, _ = result.mapping, result.quality.verdict, result.image
        seconds = time.perf_counter() - start
        return Outcome(flow_of(mapping, case.fixed), seconds, verdict)

    return run


def warped(image: Image, flow: Tensor) -> Image:
    planes = warp(torch.from_numpy(image.planes()).float()[None], flow)[0]
    return from_pixels(planes.permute(1, 2, 0).round().byte().numpy(), image.name)


def measure(case: Case, outcome: Outcome) -> Row:
    fixed, moving, aligned = (network_channels(image.planes(), 1) for image in (case.fixed, case.moving, case.aligned))
    result = warp(moving, outcome.flow)
    figures = {
        "EPE_before": EndPointErrorMetric()(0 * case.flow, case.flow, mask=case.mask),
        "EPE": EndPointErrorMetric()(outcome.flow, case.flow, mask=case.mask),
        "RE": WarpedErrorMetric()(outcome.flow, case.flow, moving=moving),
        "NCC_aligned": CrossCorrelationMetric()(result, aligned),
        "NCC_fixed": CrossCorrelationMetric()(result, fixed),
        "folding": FoldingMetric()(outcome.flow),
    }
    values = {name: float(value) for name, value in figures.items()}  # type: ignore[arg-type]
    return {"pair": case.name, "draw": case.draw, **values, "seconds": outcome.seconds, "verdict": outcome.verdict}


def measure_fusion(case: Case, pets: dict[str, Image], fuser: Fuser) -> list[Row]:
    """Each PET's fusion, scored as the literature does and against the truly aligned PET, which shows alignment."""
    rows = []
    for alignment, pet in pets.items():
        fused = fuser(case.fixed, pet).image
        for against, source in (("own inputs", pet), ("aligned PET", case.aligned)):
            rows.append({"alignment": alignment, "against": against, **fusion_scores(fused, case.fixed, source)})
    return rows


def fusion_table(rows: Sequence[Row]) -> list[Row]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: row["against"], reverse=True):
        groups.setdefault((row["alignment"], row["against"]), []).append(row)
    return [group[0] | _means(group) for group in groups.values()]


def _means(rows: Sequence[Row]) -> Row:
    return {
        key: float(np.nanmean([row[key] for row in rows])) for key, value in rows[0].items() if isinstance(value, float)
    }


def summarise(rows: Sequence[Row], error: str = "EPE") -> Row:
    """Means, with the median and the share of failures of the `error` column."""
    errors = np.array([row[error] for row in rows])
    if np.isnan(errors).all():
        raise InputError("No moving image has activity above 15% of the scale, so there is no brain to measure on.")
    suspects = {"suspect": float(np.mean([row["verdict"] == "suspect" for row in rows]))} if rows[0]["verdict"] else {}
    spread = {f"{error}_median": float(np.nanmedian(errors)), "failures": float(np.mean(errors > FAILURE))}
    return {
        "cases": len(rows),
        **_means(rows),
        **spread,
        **suspects,
        "seconds": float(np.median([row["seconds"] for row in rows])),
    }
