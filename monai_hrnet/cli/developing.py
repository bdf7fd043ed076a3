"""Commands that try, measure, train and copy the networks."""

import json
from pathlib import Path
from typing import Annotated

import typer

from monai_hrnet.choices import BUNDLES
from monai_hrnet.cli import options
from monai_hrnet.cli.registering import stop_if_suspect
from monai_hrnet.errors import UsageError


def evaluate(
    data: options.DataFolder,
    output: options.OutputFolder,
    protocol: Annotated[
        str | None, typer.Option(help="affine, hybrid (the default) or wide; for volumes, usual or wide.")
    ] = None,
    fusion: Annotated[
        bool, typer.Option("--fusion", help="Also fuse, and score what alignment did for the fusion.")
    ] = False,
    transform: options.TransformKind = None,
    plane: options.Plane = None,
    draws: Annotated[int, typer.Option(min=1, help="Misalignments of each pair.")] = 1,
    seed: options.Seed = 0,
    task: options.Task = "pet-mri",
    bundle: options.Bundle = None,
    weights: options.Weights = None,
    palette: options.Palette = None,
    orientation: options.Orientation = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Misalign aligned pairs, register them, and measure the error."""
    from monai_hrnet.evaluation.evaluate import evaluate_registration
    from monai_hrnet.fusion.fuser import Fuser

    settings = {"transform": transform, "plane": plane, "task": task, "bundle": bundle}
    settings |= {"orientation": orientation, "device": device}
    fuser = Fuser(weights=weights, palette=palette, device=device) if fusion else None
    summary = evaluate_registration(data, output, protocol, palette, draws, seed, fuser, overwrite, **settings)
    typer.echo(json.dumps(json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 3)), indent=2))


def train(
    data: options.DataFolder,
    output: options.OutputFolder,
    task: options.Task = "pet-mri",
    bundle: options.Bundle = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from nothing, not from the bundle's weights.")
    ] = False,
    epochs: Annotated[int, typer.Option(min=1, help="A checkpoint follows each.")] = 10,
    steps_per_epoch: Annotated[int, typer.Option(min=1)] = 100,
    batch_size: Annotated[int, typer.Option(min=2, help="For each process.")] = 12,
    seed: options.Seed = 0,
    orientation: options.Orientation = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train on your own aligned pairs, to a bundle. The same command resumes a stopped run."""
    from monai_hrnet.training.train import train_bundle

    train_bundle(
        data,
        output,
        task,
        bundle,
        from_scratch,
        epochs,
        steps_per_epoch,
        batch_size,
        seed,
        orientation,
        device,
        overwrite,
    )
    typer.echo(f"Trained: use it with --bundle {output}")


def bundle(
    name: Annotated[str | None, typer.Argument(help=", ".join(BUNDLES))] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")] = None,
    upgrade: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Rewrite a bundle's configs for this release and this place.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Copy a shipped MONAI bundle out, or upgrade one of your own."""
    from monai_hrnet.bundles.configs import copy_bundle, upgrade_bundle

    if upgrade and not (name or output):
        was_old = upgrade_bundle(upgrade)
        typer.echo(
            f"Upgraded {upgrade}; its old configs are in configs_format_1" if was_old else f"{upgrade} is up to date"
        )
    elif name and output and not upgrade:
        copy_bundle(name, output, overwrite)
        typer.echo(f"Copied {name} to {output}")
    else:
        raise UsageError("Give a bundle's name and -o DIR, or else --upgrade DIR.")


def demo(
    output: options.OutputFolder = Path("demo"), device: options.Device = None, overwrite: options.Overwrite = False
) -> None:
    """Register a simulated PET to a made-up MRI, and draw it before and after."""
    from monai_hrnet.evaluation.demo import FIGURE, run_demo
    from monai_hrnet.results.registration import Registrar

    before, after, quality = run_demo(output, Registrar(device=device), overwrite)
    typer.echo(f"Error before: {before:.1f} mm\nError after: {after:.2f} mm ({quality.verdict})")
    typer.echo(f"See {output / FIGURE} and {output / 'result' / 'report.html'}")
    stop_if_suspect(quality)
