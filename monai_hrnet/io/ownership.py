"""The one rule for what may be replaced or deleted.

A file may go only if our own record says that we wrote it and it is unchanged, or with `--overwrite` if it is one of
this command's outputs. An input, or its sidecar, never may.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from monai_hrnet.errors import UsageError
from monai_hrnet.io.fingerprint import checksum, with_companions

LEDGER = ".monai-hrnet.jsonl"


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _identities(inputs: Sequence[Path]) -> set[tuple[int, int]]:
    return {_identity(file) for source in inputs for file in with_companions(source)}


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuses to replace an input, or without `overwrite` any file."""
    existing = [path for path in outputs if path.exists()]
    protected = _identities(inputs) if existing else set()
    for output in existing:
        if _identity(output) in protected:
            raise UsageError(
                f"{output} is an input or its sidecar, and those are never overwritten; choose another output."
            )
    if existing and not overwrite:
        raise UsageError(f"{existing[0]} is there already; choose another output, or pass --overwrite.")


def check_folder(folder: Path, names: Iterable[str], inputs: Sequence[Path], overwrite: bool) -> None:
    """As `check_outputs`, and a folder that holds an input counts as taken too."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder.")
    check_outputs([folder / name for name in names], inputs, overwrite)
    for source in inputs:
        if not overwrite and folder.resolve() in (source.resolve(), source.absolute().parent.resolve()):
            raise UsageError(f"{folder} holds the input {source}; choose another folder, or pass --overwrite.")


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


@dataclass
class Ledger:
    """The checksums of the files that we wrote in `folder`, by their relative names."""

    folder: Path
    written: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Ledger:
        ledger = cls(folder)
        for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else ():
            with suppress(ValueError):  # a line that a kill cut short records nothing
                ledger.written |= json.loads(line)
        return ledger

    def is_ours(self, name: str) -> bool:
        return (
            name in self.written
            and (self.folder / name).is_file()
            and checksum(self.folder / name) == self.written[name]
        )

    def claim(self, names: Iterable[str], inputs: Sequence[Path], overwrite: bool) -> None:
        """Refuses unless each of these outputs may be written."""
        taken = [name for name in names if (self.folder / name).exists()]
        check_outputs([self.folder / name for name in taken], inputs, overwrite=True)
        if not overwrite and (foreign := next((name for name in taken if not self.is_ours(name)), None)):
            why = (
                "has been changed since it was written"
                if foreign in self.written
                else "was not written by this command"
            )
            raise UsageError(f"{self.folder / foreign} {why}; choose another folder, or pass --overwrite.")

    def stale(self, names: Iterable[str], inputs: Sequence[Path] = ()) -> list[Path]:
        """Those of `names` that may be deleted."""
        ours = [self.folder / name for name in names if self.is_ours(name)]
        protected = _identities(inputs) if ours else set()
        return [path for path in ours if _identity(path) not in protected]

    def add(self, written: Mapping[str, str], into: Path | None = None) -> None:
        """Records these files too. Processes can share a ledger, as each appends whole lines.

        With `into`, a partial folder that is to become this one, the whole ledger is written there.
        """
        news = {name: value for name, value in written.items() if self.written.get(name) != value}
        self.written |= written
        path = (into or self.folder) / LEDGER
        if lines := news if path.exists() else self.written:
            with path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps(lines)}\n")
