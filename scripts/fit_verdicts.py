"""Fits a shipped task's verdict, and writes it into its bundle: `python -m scripts.fit_verdicts TASK [--kind KIND]`.

It reads only training heads and the `val` splits. Run it whenever the task's weights change.
"""

import json
import pickle
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from tqdm import tqdm

from benchmarks.common import show
from monai_hrnet.alignment.judge import PLAIN_LOG_ODDS, Judge, LinearModel
from monai_hrnet.bundles.locate import bundle_for
from monai_hrnet.bundles.metadata import read_metadata
from monai_hrnet.bundles.models import load_model
from monai_hrnet.training.calibration import (
    MIRRORED,
    OWN,
    STRANGER,
    fit_judge,
)
from scripts.verdict_examples import photographs, slices, volumes

STIFFNESS = {"volume": 1.0, "slice": 0.5, "photograph": 1.0}


def _blank(*terms: str) -> LinearModel:
    return LinearModel(0.0, dict.fromkeys(terms, 0.0))


def _by_asymmetry(least: float, *terms: str, setback: float = 0.0) -> LinearModel:
    """Most examples are easy and would leave the slope too gentle, so it starts where chance matches put it."""
    slope = 30.0  # strangers scatter by 0.04 about 0.02, and a blurred scan's own head gives about 0.3
    return LinearModel(-slope * least - setback, {"asymmetry_match": slope, **dict.fromkeys(terms, 0.0)})


_FIT = ("log residual_mm", "shape_gap_mm")
_GAINS = ("residual_gain", "agreement_gain", "coarse_likeness_gain", "likeness_gain")
_SLICE = ("direct_match", "agreement", "likeness", "coarse_likeness", "log certainty", "log area", "log coarse_stray")
_SLICE += ("log scale_gap", "log step_px", "log warp_px")
UNFITTED = {
    "volume": Judge(
        most_error=3.0,
        least_overlap=0.3,
        error=_blank("log residual_mm", "log scatter_mm", "log certainty", "log agreement", "log overlap"),
        belonging=_by_asymmetry(0.16, *_FIT, *_GAINS),
        unmirrored=_by_asymmetry(0, *_GAINS),
        plain=_by_asymmetry(0.16, *_FIT, setback=PLAIN_LOG_ODDS),
    ),
    # A sharp PET can show whose brain it is, and so is held to more than a blurred one.
    "slice": Judge(6.0, 0.4, error=_blank(*_SLICE), belonging=_blank(*_SLICE, "log stretch", "log moving_roughness")),
    "photograph": Judge(
        most_error=6.0,
        least_overlap=0.4,
        error=_blank("log certainty", "direct_match"),
        # A little above what chance gives each of the three is even odds.
        belonging=LinearModel(-8.4, {"direct_match": 25.0, "agreement": 15.0, "log certainty": 1.0, "log step_px": 0}),
    ),
}
EXAMPLES = {"volume": volumes, "slice": slices, "photograph": photographs}


def main(
    task: str,
    kind: Annotated[str, typer.Option(help="picture or volume")] = "picture",
    bundle: Path | None = None,
    draws: Annotated[int, typer.Option(help="Scales the number of examples.")] = 16,
    keep: Annotated[Path | None, typer.Option(help="A file that keeps the examples, for another fit.")] = None,
) -> None:
    model = load_model(task, bundle)
    content = kind if kind == "volume" else "slice" if model.settings.is_pet else "photograph"
    if keep and keep.exists():
        examples = pickle.loads(keep.read_bytes())
    else:
        examples = list(tqdm(EXAMPLES[content](model, draws), unit=" examples", disable=None))
    if keep:
        keep.write_bytes(pickle.dumps(examples))
    judge, root = fit_judge(examples, UNFITTED[content], STIFFNESS[content]), bundle_for(task, bundle)
    metadata = read_metadata(root)
    metadata["tasks"][model.task]["verdict"][kind] = judge.to_json()
    (root / "configs" / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
    for label in (OWN, STRANGER, MIRRORED):
        if group := [one for one in examples if one.kind == label]:
            passed = sum(judge.passes(one.evidence) for one in group)
            plain = sum(judge.is_plain(one.evidence) for one in group)
            show(label, {"examples": len(group), "good": passed, "plain": plain})
    held = [one.error <= judge.bound(one.evidence) for one in examples if np.isfinite(one.error)]
    show("bound", {"holds": np.mean(held)})


if __name__ == "__main__":
    typer.run(main)
