"""Writes that happen whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from monai_hrnet.errors import UsageError

PARTIAL_PREFIX = ".partial-"


def _partial_name(name: str = "") -> str:
    return f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{name}"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a hidden path with the same ending, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_partial_name(path.name))
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path, owned: Sequence[str] = (), last: str = "") -> Iterator[Path]:
    """Yields a hidden folder whose files move to `folder` if the block succeeds.

    An existing folder keeps its other files, but loses all that are named in `owned`. The first of those marks a
    whole result: it is the first to go and the last to arrive. Where nothing is owned, `last` arrives last.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder.")
    partial = folder / _partial_name() if folder.exists() else folder.with_name(_partial_name(folder.name))
    partial.mkdir(parents=True)
    try:
        yield partial
        if not folder.exists():
            partial.rename(folder)
            return
        for name in owned:
            (folder / name).unlink(missing_ok=True)
        files = [path.relative_to(partial) for path in partial.rglob("*") if path.is_file()]
        for file in sorted(files, key=lambda file: file.as_posix() in (*owned[:1], last)):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).replace(folder / file)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuses to replace an input, or without `overwrite` any file."""
    for output in (path for path in outputs if path.exists()):
        if any(source.exists() and output.samefile(source) for source in inputs):
            raise UsageError(f"{output} is an input, and inputs are never overwritten; choose another output.")
        if not overwrite:
            raise UsageError(f"{output} is there from an earlier run; choose another output, or pass --overwrite.")


def check_folder(folder: Path, names: Sequence[str], inputs: Sequence[Path], overwrite: bool) -> None:
    """As `check_outputs`, and a folder that holds an input counts as taken too."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder.")
    check_outputs([folder / name for name in names], inputs, overwrite)
    for source in inputs:
        if not overwrite and folder.resolve() in (source.resolve(), source.absolute().parent.resolve()):
            raise UsageError(f"{folder} holds the input {source}; choose another folder, or pass --overwrite.")
