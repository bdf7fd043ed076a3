"""Tests whether varied scenes help: trains on half of the NIR and thermal `train` scenes, and measures on the rest.

`python -m benchmarks.cross_validation FOLDER [HALF]...`. Each network starts from nothing, as the shipped weights have
seen every scene. The runs stay in FOLDER, and the same command resumes.
"""

from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from monai.bundle import run

from benchmarks.common import DATA, show
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import end_point_error, single_pass_method
from monai_hrnet.io.pair_folder import list_pairs

RECIPE = [
    shipped_bundle("hrnet_rgb") / "configs" / "train.yaml",
    Path(__file__).parents[1] / "configs" / "varied_thermal.yaml",
]
PLAIN = {f"train::dataset::{kind}_share": 0 for kind in ("relit", "reshaped", "blended")}
# Names from these on are the second half, so that no category or stretch of road lies in both.
CUTS = {"rgb_nir": "indoor", "rgb_tir": "FLIR_055"}
DRAWS = 4
STAGES = [{"epochs": 16, "learning_rate": 0.006}, {"epochs": 12, "seed": 4}]
EARLIER_STAGES = {"from the start": [], "as a last stage": ["plain"]}


def scenes(name: str, half: int) -> list[tuple[Path, Path]]:
    return [pair for pair in list_pairs(DATA / name / "train") if (pair[0].name >= CUTS[name]) == half]


def linked_half(half: int, folder: Path) -> Path:
    for name in CUTS:
        for path in (path for pair in scenes(name, half) for path in pair):
            link = folder / path.relative_to(DATA)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(path.resolve())
    return folder


def trained(half: int, stages: list[str], folder: Path) -> Path:
    """Each of the `stages` is `plain` or `varied`, and starts from the one before."""
    output = folder / f"{'_'.join(stages)}_{half}"
    if (output / "configs" / "metadata.json").exists():
        return output
    *earlier, last = stages
    settings = STAGES[len(earlier)] | (PLAIN if last == "plain" else {})
    if earlier:
        settings["initial_weights"] = str(trained(half, earlier, folder) / "models" / "model.pt")
    places = {"dataset_dir": str(linked_half(half, folder / f"half_{half}")), "output_dir": str(output)}
    run(config_file=list(map(str, RECIPE)), shares=dict.fromkeys(CUTS, 1), compiled=True, **places, **settings)
    return output


def scene_errors(bundle: Path, pairs: list[tuple[Path, Path]]) -> np.ndarray:
    method = single_pass_method(load_model(bundle=bundle).network, is_pet=False)
    errors = [end_point_error(case, method(case).flow) for case in ProtocolCases(pairs, "photograph", draws=DRAWS)]
    return np.reshape(errors, (-1, DRAWS)).mean(1)


def main(folder: Path, halves: Annotated[list[int] | None, typer.Argument()] = None) -> None:
    for half, (when, earlier) in product(halves or (0, 1), EARLIER_STAGES.items()):
        bundles = [trained(half, [*earlier, last], folder) for last in ("plain", "varied")]
        for name in CUTS:
            plain, varied = (scene_errors(bundle, scenes(name, 1 - half)) for bundle in bundles)
            gains = plain - varied
            figures = {"scenes": len(gains), "plain": plain.mean(), "varied": varied.mean(), "gain": gains.mean()}
            error = gains.std(ddof=1) / np.sqrt(len(gains))
            show(f"{name}, trained on half {half}, varied {when}", figures | {"its standard error": error})


if __name__ == "__main__":
    typer.run(main)
