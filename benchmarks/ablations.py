"""Trains `compact` from nothing on simulated PET-MRI with each overlay, an equal budget and several seeds.

`python -m benchmarks.ablations FOLDER [NAME]... [--seeds 3]`. The runs stay in FOLDER, and the same command resumes.
FOLDER also keeps each seed's pairs, 7 GB of them, as drawing them for each overlay would take a third of the time.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from monai.bundle import run

from benchmarks.common import DATA, atlas_cases, show
from benchmarks.pictures import cases_of
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.measure import measure, single_pass_method, summarise
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.training.stream import Sample, SampleStream

OVERLAYS = Path(__file__).parents[1] / "configs" / "ablations"
BUDGET = {"epochs": 5, "steps_per_epoch": 500, "batch_size": 8}


class Replayed(SampleStream):
    """The samples of `source`, drawn once and then read from `folder`."""

    def __init__(self, source: SampleStream, folder: str) -> None:
        super().__init__(source.samples_per_epoch, source.seed)
        self.source, self.folder = source, Path(folder)

    def __iter__(self) -> Iterator[Sample]:
        path = self.folder / f"pairs_{self.seed}_{self.epoch}.pt"
        if not path.exists():
            self.source.epoch = self.epoch
            with atomic_file(path) as partial:
                torch.save(list(self.source), partial)
        return iter(torch.load(path, mmap=True))


def trained(name: str, seed: int, folder: Path) -> Path:
    output = folder / f"{name}_{seed}"
    files = [shipped_bundle("hrnet_pet_mri") / "configs" / "train.yaml", OVERLAYS / f"{name}.yaml"]
    if not (output / "configs" / "metadata.json").exists():
        places = {"dataset_dir": str(DATA), "output_dir": str(output), "validation_dir": ""}
        pairs = {"_target_": "benchmarks.ablations.Replayed", "source": "@train::dataset", "folder": str(folder)}
        run(config_file=list(map(str, files)), seed=seed, **places, **BUDGET, **{"train::trainer::dataset": pairs})
    return output


def main(folder: Path, names: Annotated[list[str] | None, typer.Argument()] = None, seeds: int = 3) -> None:
    sets = {"val": atlas_cases("val", "hybrid", most=90), "test": atlas_cases("test", "hybrid", draws=3)}
    sets["simulated"] = cases_of("simulated", "hybrid")
    for name in names or sorted(path.stem for path in OVERLAYS.glob("*.yaml")):
        errors = []
        for seed in range(seeds):
            method = single_pass_method(load_model(bundle=trained(name, seed, folder)).network, is_pet=True)
            errors.append(
                [summarise([measure(case, method(case)) for case in cases])["EPE"] for cases in sets.values()]
            )
        spans = (f"{own.mean():.2f} ({own.min():.2f} to {own.max():.2f})" for own in np.array(errors).T)
        show(name, dict(zip(sets, spans, strict=True)))


if __name__ == "__main__":
    typer.run(main)
