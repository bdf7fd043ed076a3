"""Commands that register, and that use a result."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monai_hrnet.choices import FUSION_METHODS, OPACITY, PLANES
from monai_hrnet.cli import options
from monai_hrnet.cli.start_up import quick_imports
from monai_hrnet.errors import EXIT_FAILED, EXIT_SUSPECT

if TYPE_CHECKING:
    from monai_hrnet.alignment.quality import Quality

Fixed = Annotated[Path, typer.Argument(help="The MRI, or other fixed image: a file or a DICOM folder.")]


def say_notes(notes: list[str]) -> None:
    for note in notes:
        typer.echo(f"note: {note}", err=True)


def stop_if_suspect(quality: "Quality", doubts: Sequence[str] = ()) -> None:
    if quality.accepted:
        say_notes([f"The result was suspect, and was accepted on {quality.accepted.date}."])
    if reasons := [*doubts, *(quality.reasons if quality.is_suspect else ())]:
        typer.echo(f"suspect: {' '.join(reasons)}", err=True)
        raise typer.Exit(EXIT_SUSPECT)


def register(
    fixed: Fixed,
    moving: Annotated[Path, typer.Argument(help="The PET, or other image to move.")],
    output: options.OutputFolder,
    transform: options.TransformKind = None,
    plane: options.Plane = None,
    start: options.Start = None,
    keep_start: options.KeepStart = False,
    output_grid: options.OutputGrid = "mri",
    motion_correction: options.MotionCorrection = True,
    fuse: options.Fuse = False,
    task: options.Task = "pet-mri",
    bundle: options.Bundle = None,
    palette: options.Palette = None,
    orientation: options.Orientation = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Align MOVING with FIXED, and judge the result."""
    with quick_imports():
        from monai_hrnet.fusion.fuser import Fuser
        from monai_hrnet.results.registration import Registrar

    registrar = Registrar(
        transform, task, bundle, plane, orientation, device, True, start, keep_start, output_grid, motion_correction
    )
    fuser = Fuser(palette=palette, device=device, plane=plane or "axial") if fuse else None
    quality = registrar.into_folder(fixed, moving, output, overwrite, fuser).quality
    say_notes(quality.notes)
    expected = f"expected error {quality.expected_error:.1f} {quality.unit}"
    typer.echo(f"{quality.verdict} ({quality.method}), {expected}: see {output / 'report.html'}")
    stop_if_suspect(quality)


def apply(
    result: options.ResultFolder,
    source: Annotated[
        Path, typer.Argument(metavar="IMAGE|POINTS.csv", help="An image, or a CSV of x, y and z in RAS mm.")
    ],
    output: options.OutputFile,
    inverse: Annotated[
        bool, typer.Option("--inverse", help="From the fixed (MRI) space to the moving (PET) space.")
    ] = False,
    labels: Annotated[
        bool | None, typer.Option(help="Keep a label map's integers. By default such a volume is recognised.")
    ] = None,
    orientation: options.Orientation = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Carry an image, a label map or points from the moving space to the fixed one, or back."""
    with quick_imports():
        from monai_hrnet.results.apply import apply_to_file
        from monai_hrnet.results.folder import load_result

    saved = load_result(result)
    say_notes(apply_to_file(saved, source, output, inverse, labels, orientation, overwrite))
    stop_if_suspect(saved.quality)


def regions(
    result: options.ResultFolder,
    labels: Annotated[Path, typer.Argument(help="A label map in the MRI's space.")],
    output: options.OutputFile,
    reference: options.Reference = None,
    names: options.Names = None,
    merge: options.Merge = None,
    minutes: options.Minutes = None,
    orientation: options.Orientation = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each region's uptake and coverage, frame by frame, measured on the PET's own grid."""
    with quick_imports():
        from monai_hrnet.io.tables import write_table
        from monai_hrnet.results.folder import load_result
        from monai_hrnet.uptake.labels import read_labels
        from monai_hrnet.uptake.regions import COLUMNS, measure_uptake
        from monai_hrnet.uptake.selection import RegionSettings

    settings, saved = RegionSettings.of(reference, names, merge, minutes), load_result(result)
    curves, inputs = output.with_name(f"{output.stem}_tacs.tsv"), [labels, *([names] if names else [])]
    saved.check_outputs([output], inputs, overwrite)
    uptake = measure_uptake(saved, read_labels(labels, orientation), settings)
    if uptake.curves:
        saved.check_outputs([curves], inputs, overwrite)
        write_table(curves, list(uptake.curves[0]), uptake.curves)
    write_table(output, COLUMNS, uptake.rows)
    stop_if_suspect(saved.quality, uptake.doubts)


def accept(
    result: options.ResultFolder, note: Annotated[str, typer.Option(metavar="TEXT", help="Why it is right.")] = ""
) -> None:
    """Record that you have looked at a suspect result, and that it is right."""
    with quick_imports():
        from monai_hrnet.results.accept import accept_result
        from monai_hrnet.study.summary import refresh_study_of

    if accept_result(result, note).accepted:
        refresh_study_of(result)
        typer.echo(f"accepted: {result}")
    else:
        typer.echo(f"{result} is good, and needs no accepting")


def batch(
    study: Annotated[
        Path,
        typer.Argument(
            metavar="PAIRS.csv|BIDS_DIR", help="A CSV has fixed and moving, and perhaps id, labels and start."
        ),
    ],
    output: options.OutputFolder,
    transform: options.TransformKind = None,
    plane: options.Plane = None,
    start: options.Start = None,
    keep_start: options.KeepStart = False,
    output_grid: options.OutputGrid = "mri",
    motion_correction: options.MotionCorrection = True,
    reference: options.Reference = None,
    names: options.Names = None,
    merge: options.Merge = None,
    minutes: options.Minutes = None,
    fuse: options.Fuse = False,
    task: options.Task = "pet-mri",
    bundle: options.Bundle = None,
    orientation: options.Orientation = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Register a whole study, and measure its regions. A rerun does only what is missing."""
    with quick_imports():
        from monai_hrnet.fusion.fuser import Fuser
        from monai_hrnet.processes import is_first_process
        from monai_hrnet.results.registration import Registrar
        from monai_hrnet.study.batch import INDEX, run_batch
        from monai_hrnet.uptake.selection import RegionSettings

    registrar = Registrar(
        transform, task, bundle, plane, orientation, device, True, start, keep_start, output_grid, motion_correction
    )
    fuser = Fuser(plane=plane or "axial") if fuse else None
    rows = run_batch(study, output, registrar, overwrite, RegionSettings.of(reference, names, merge, minutes), fuser)
    if not is_first_process():
        return
    for row in (row for row in rows if row["status"] in ("failed", "suspect")):
        typer.echo(f"{row['status']}: {row['id']}: {row['reason']}", err=True)
    counts = Counter(row["status"] for row in rows)
    shown = ["good", *["accepted"] * bool(counts["accepted"]), "suspect", "failed"]
    typer.echo(f"{', '.join(f'{counts[name]} {name}' for name in shown)}: see {output / INDEX}")
    raise typer.Exit(EXIT_FAILED if counts["failed"] else EXIT_SUSPECT if counts["suspect"] else 0)


def fuse(
    fixed: Fixed,
    registered: Annotated[Path, typer.Argument(help="The PET, on the same grid.")],
    output: options.OutputFolder,
    method: Annotated[
        str, typer.Option(metavar="|".join(FUSION_METHODS), help="The network, or a baseline.")
    ] = "cddfuse",
    weights: options.Weights = None,
    bundle: options.Bundle = None,
    palette: options.Palette = None,
    plane: Annotated[
        str, typer.Option(metavar="|".join(PLANES), help="The slices that a volume is fused in.")
    ] = "axial",
    window: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="A volume's colour bar, in the PET's units.")
    ] = None,
    opacity: Annotated[float, typer.Option(help="Of the PET over the MRI in a volume's picture.")] = OPACITY,
    orientation: options.Orientation = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fuse two aligned images, and score the fusion."""
    with quick_imports():
        from monai_hrnet.fusion.fuser import FUSION_FILES, Fuser
        from monai_hrnet.results.record import note_written

    fuser = Fuser(method, weights, bundle, palette, orientation, device, plane, window, opacity)
    fusion = fuser.into_folder(fixed, registered, output, overwrite)
    note_written(output, list(FUSION_FILES))
    typer.echo(", ".join(f"{name} {value:.4g}" for name, value in fusion.scores.items()))
