"""Puts the commands together, and turns errors into one line and an exit code."""

import sys
from typing import Annotated

import typer

from monai_hrnet.cli import developing, registering
from monai_hrnet.errors import InputError, exit_code, one_line
from monai_hrnet.version import __version__

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    registering.register,
    registering.accept,
    registering.apply,
    registering.regions,
    registering.batch,
    registering.fuse,
    developing.evaluate,
    developing.train,
    developing.bundle,
    developing.demo,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Align PET with MRI, and other pairs of modalities, with HRNet.

    Exit codes: 0 done, 1 failed, 2 wrong call, 3 done but suspect.
    """


def run_command(arguments: list[str]) -> int:
    try:
        return app(arguments or ["--help"], prog_name="monai-hrnet", standalone_mode=False) or 0
    except (InputError, OSError, MemoryError) as error:
        message, code = one_line(error), exit_code(error)
    except typer.TyperException as error:
        message, code = f"{error.format_message()} See --help.", error.exit_code
    typer.echo(f"error: {message}", err=True)
    return code


def main() -> None:
    sys.exit(run_command(sys.argv[1:]))
