"""Accuracy on pictures: `python -m benchmarks.pictures SET [--protocol P] [--method M]...`.

SET is `atlas` (pet_mri/test), `simulated`, or an RGB task. Every method gets the same draws.
"""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks import held_out
from benchmarks.common import DATA, PALETTE, atlas_cases, show, simulated_pairs
from benchmarks.peers import PICTURE_PEERS, picture_peer
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import hrnet_method, measure, single_pass_method, summarise
from monai_hrnet.io.palettes import read_palette

OURS = ("HRNet", "single pass", "other scene")


def cases_of(name: str, protocol: str, **options) -> ProtocolCases:
    if name == "atlas":
        return atlas_cases("test", protocol, **options)
    if name == "simulated":
        return ProtocolCases(simulated_pairs(held_out.SUBJECT, held_out.SLICE_SEEDS), "pet", protocol, **options)
    return ProtocolCases(DATA / name.replace("-", "_") / "test", "photograph", protocol, **options)


def main(
    name: str,
    protocol: str = "hybrid",
    method: Annotated[list[str] | None, typer.Option(help=", ".join([*OURS, *PICTURE_PEERS]))] = None,
    draws: int = 1,
    most: Annotated[int | None, typer.Option(help="Use only this many pairs.")] = None,
    bundle: Annotated[Path | None, typer.Option(help="A trained bundle, in place of the shipped one.")] = None,
) -> None:
    is_rgb = name.startswith("rgb")
    model = load_model(name if is_rgb else "pet-mri", bundle)
    transform = "affine" if protocol == "affine" else "hybrid"
    for label in method or [*OURS[: 2 + is_rgb], *PICTURE_PEERS]:
        cases = cases_of(name, protocol, draws=draws, most=most, other_scene=label == "other scene")
        palette = read_palette(PALETTE) if name == "atlas" else None
        run = hrnet_method(model, transform) if label in OURS else picture_peer(label, palette)
        if label == "single pass":
            run = single_pass_method(model.network, not is_rgb, transform)
        show(f"{name}, {protocol}, {label}", summarise([measure(case, run(case)) for case in cases]))


if __name__ == "__main__":
    typer.run(main)
