"""Writes that happen whole or not at all."""

import glob
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from monai_hrnet.errors import UsageError

_PARTIAL, _LOCK = ".partial-", ".lock"


def _remove(partial: Path) -> None:
    if partial.is_dir():
        shutil.rmtree(partial, ignore_errors=True)
    else:
        partial.unlink(missing_ok=True)


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def clear_leftovers(target: Path) -> None:
    """Of runs that were killed while they wrote `target`. The lock of one that is still writing is held."""
    beside = f"{_PARTIAL}????????-{glob.escape(target.name)}"
    found = [*target.parent.glob(beside), *target.parent.glob(beside + _LOCK), *target.glob(f"{_PARTIAL}*")]
    for partial in {path.with_name(path.name.removesuffix(_LOCK)) for path in found}:
        with suppress(Timeout, OSError), _locked(partial.with_name(partial.name + _LOCK)):
            _remove(partial)


@contextmanager
def _partial(folder: Path, name: str) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{_PARTIAL}{uuid.uuid4().hex[:8]}-{name}"
    with _locked(partial.with_name(partial.name + _LOCK)):
        try:
            yield partial
        finally:
            _remove(partial)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a hidden path with the same ending, which becomes `path` if the block succeeds."""
    clear_leftovers(path)
    with _partial(path.parent, path.name) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def atomic_folder(folder: Path, stale: Iterable[Path] = (), last: str = "") -> Iterator[Path]:
    """Yields a hidden folder whose files move to `folder` if the block succeeds.

    An existing folder keeps its other files, but for the `stale` ones. `last` marks a whole result, and so it is the
    first to go and the last to arrive.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder.")
    clear_leftovers(folder)
    with _partial(*((folder, "") if folder.exists() else (folder.parent, folder.name))) as partial:
        partial.mkdir()
        yield partial
        if not folder.exists():
            partial.rename(folder)
            return
        for path in [*([folder / last] if last else []), *stale]:
            path.unlink(missing_ok=True)
        files = [path.relative_to(partial) for path in partial.rglob("*") if path.is_file()]
        for file in sorted(files, key=lambda file: file.as_posix() == last):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).replace(folder / file)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuses a second run into `folder` while this one lasts."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder / f".running{_LOCK}"
    try:
        with _locked(lock):
            yield
    except Timeout as error:
        if Path(error.lock_file).name != lock.name:
            raise
        raise UsageError(f"Another run is writing to {folder}; wait for it, or choose another folder.") from None
