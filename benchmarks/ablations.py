"""Trains `compact` on rgb_nir with each overlay and an equal budget: `python -m benchmarks.ablations [NAME]...`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer
from monai.bundle import run

from benchmarks.common import DATA, show
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import measure, single_pass_method, summarise

CONFIGS = Path(__file__).parents[1] / "configs"


def main(names: Annotated[list[str] | None, typer.Argument()] = None, steps: int = 500, seed: int = 0) -> None:
    cases = list(ProtocolCases(DATA / "rgb_nir" / "test", "photograph", draws=3))
    for name in names or sorted(path.stem for path in (CONFIGS / "ablations").glob("*.yaml")):
        files = [
            shipped_bundle("hrnet_rgb") / "configs" / "train.yaml",
            CONFIGS / "data" / "rgb_nir.yaml",
            CONFIGS / "ablations" / f"{name}.yaml",
        ]
        with tempfile.TemporaryDirectory() as folder:
            budget = {"epochs": 1, "steps_per_epoch": steps, "batch_size": 8, "seed": seed, "validation_dir": ""}
            run(config_file=list(map(str, files)), dataset_dir=str(DATA), output_dir=folder, **budget)
            model = load_model(bundle=folder)
        method = single_pass_method(model.network, is_pet=False)
        summary = summarise([measure(case, method(case)) for case in cases])
        show(f"{name}, seed {seed}", {key: summary[key] for key in ("EPE_before", "EPE", "EPE_median", "RE")})


if __name__ == "__main__":
    typer.run(main)
