"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from monai_hrnet.choices import BUNDLE_OF_TASK, OUTPUT_GRIDS, PLANES, TRANSFORMS

OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
ResultFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that register wrote.")]
DataFolder = Annotated[
    Path, typer.Argument(metavar="DATA_DIR", help="Aligned pairs, named alike in fixed/ and moving/.")
]
TransformKind = Annotated[
    str | None,
    typer.Option(metavar="|".join(TRANSFORMS), help="By default rigid for volumes, and hybrid for pictures."),
]
Plane = Annotated[
    str | None, typer.Option(metavar="|".join(PLANES), help="Register a volume slice by slice, in this plane alone.")
]
Task = Annotated[str, typer.Option(help=f"Picks shipped weights: {', '.join(BUNDLE_OF_TASK)}.")]
Bundle = Annotated[Path | None, typer.Option(help="A bundle's folder, in place of the shipped one.")]
Weights = Annotated[Path | None, typer.Option(metavar="FILE", help="A CDDFuse checkpoint, such as a published one.")]
Palette = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="The PET's colour map: a matplotlib name, or a CSV of r, g, b.")
]
Orientation = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="Where the axes point, such as LAS, for a volume whose header doesn't say."),
]
Device = Annotated[str | None, typer.Option(help="A torch device. By default cuda if there is one, or else cpu.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result. Inputs are never replaced.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the random draws.")]
Start = Annotated[Path | None, typer.Option(metavar="FILE", help="A transform to start from: ITK's, an LTA or FSL's.")]
KeepStart = Annotated[bool, typer.Option("--keep-start", help="Judge the start and use it as it is.")]
OutputGrid = Annotated[
    str,
    typer.Option(
        metavar="|".join(OUTPUT_GRIDS),
        help="The MRI's grid, its space at the PET's voxel size, or the PET's own voxels.",
    ),
]
MotionCorrection = Annotated[bool, typer.Option(help="Align a dynamic scan's frames with each other.")]
Reference = Annotated[
    list[str] | None, typer.Option(metavar="NAMES|NUMBERS", help="For SUVR, such as Cerebellum-Cortex or 8,47.")
]
Names = Annotated[Path | None, typer.Option(metavar="FILE", help="A FreeSurfer colour table, or a BIDS dseg.tsv.")]
Merge = Annotated[
    list[str] | None, typer.Option(metavar="NAME=A,B", help="Adds a region that pools others. Repeat it for more.")
]
Minutes = Annotated[
    str | None, typer.Option(metavar="FROM-TO", help="Average a dynamic scan over these minutes after injection.")
]
Fuse = Annotated[bool, typer.Option("--fuse", help="Also fuse the aligned images, and score the fusion.")]
