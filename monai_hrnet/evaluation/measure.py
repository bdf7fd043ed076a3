"""A method's result on one case, as a row of figures."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monai_hrnet.alignment import Quality
from monai_hrnet.alignment.picture_aligner import PictureAligner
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
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.registration import Registrar

Row = dict[str, Any]
FAILURE = 5.0  # pixels or millimetres


@dataclass(frozen=True)
class Outcome:
    """`flow` is (1, 2, h, w)."""

    flow: Tensor
    seconds: float
    quality: Quality | None = None


Method = Callable[[Case], Outcome]


def flow_of(mapping: PointMapping, picture: Image) -> Tensor:
    """Between two pictures, whose world runs against their columns and rows."""
    return torch.from_numpy(-mapping.displacement(picture.grid)[1::-1, ..., 0].swapaxes(1, 2))[None]


def hrnet_method(model: Model, transform: str) -> Method:
    """The whole registration, with its verdict and resampling."""
    registrar = Registrar(transform)

    def run(case: Case) -> Outcome:
        start = time.perf_counter()
        result = registrar(case.fixed, case.moving, model)
        result.image  # noqa: B018
        seconds = time.perf_counter() - start
        return Outcome(flow_of(result.mapping, case.fixed), seconds, result.quality)

    return run


def single_pass_method(network: HRNet, is_pet: bool, transform: str = "hybrid") -> Method:
    """The network's first answer, as in the paper."""

    def run(case: Case) -> Outcome:
        start, aligner = time.perf_counter(), PictureAligner(network, case.fixed, case.moving, is_pet)
        mapping = aligner.mapping(aligner.first_pass(), transform)
        seconds = time.perf_counter() - start
        return Outcome(flow_of(mapping, case.fixed), seconds)

    return run


def end_point_error(case: Case, flow: Tensor) -> float:
    return float(EndPointErrorMetric()(flow, case.flow, mask=case.mask))  # type: ignore[arg-type]


def warped(image: Image, flow: Tensor) -> Image:
    planes = warp(torch.from_numpy(image.planes()).float()[None], flow)[0]
    return from_pixels(planes.permute(1, 2, 0).round().byte().numpy(), image.name)


def measure(case: Case, outcome: Outcome) -> Row:
    fixed, moving, aligned = (network_channels(image.planes(), 1) for image in (case.fixed, case.moving, case.aligned))
    result = warp(moving, outcome.flow)
    figures = {
        "EPE_before": end_point_error(case, 0 * case.flow),
        "EPE": end_point_error(case, outcome.flow),
        "RE": WarpedErrorMetric()(outcome.flow, case.flow, moving=moving),
        "NCC_aligned": CrossCorrelationMetric()(result, aligned),
        "NCC_fixed": CrossCorrelationMetric()(result, fixed),
        "folding": FoldingMetric()(outcome.flow),
    }
    values = {name: float(value) for name, value in figures.items()}  # type: ignore[arg-type]
    row = {"pair": case.name, "draw": case.draw, **values, "seconds": outcome.seconds, "verdict": None}
    if outcome.quality:
        row |= {"verdict": outcome.quality.verdict, "expected_error": outcome.quality.expected_error}
    return row


def measure_fusion(fixed: Image, aligned: Image, pets: dict[str, Image], fuser: Fuser) -> list[Row]:
    """Each PET's fusion, scored as the literature does and against the truly aligned PET, which shows alignment."""
    rows = []
    for alignment, pet in pets.items():
        fused = fuser(fixed, pet).image
        for against, source in (("own inputs", pet), ("aligned PET", aligned)):
            rows.append({"alignment": alignment, "against": against, **fusion_scores(fused, fixed, source)})
    return rows


class Measurements:
    """A row for each case. With a `fuser`, also the fusion's scores without, with and with true alignment."""

    def __init__(self, method: Method, fuser: Fuser | None = None) -> None:
        self.method, self.fuser = method, fuser
        self.rows: list[Row] = []
        self.fusion_rows: list[Row] = []

    def add(self, case: Case) -> Row:
        outcome = self.method(case)
        self.rows.append(measure(case, outcome))
        if self.fuser:
            pets = {
                "unregistered": case.moving,
                "HRNet": warped(case.moving, outcome.flow),
                "true alignment": case.aligned,
            }
            self.fusion_rows += measure_fusion(case.fixed, case.aligned, pets, self.fuser)
        return self.rows[-1]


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
    if "expected_error" in rows[0]:
        suspects["bound_holds"] = float(np.mean([row[error] <= row["expected_error"] for row in rows]))
    spread = {f"{error}_median": float(np.nanmedian(errors)), "failures": float(np.mean(errors > FAILURE))}
    return {
        "cases": len(rows),
        **_means(rows),
        **spread,
        **suspects,
        "seconds": float(np.median([row["seconds"] for row in rows])),
    }
