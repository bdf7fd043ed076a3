"""The pairs of a study, from a CSV."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from monai_hrnet.errors import InputError
from monai_hrnet.io.formats import stem
from monai_hrnet.io.tables import read_table

_RESERVED = ("summary.csv", "index.html")


@dataclass(frozen=True)
class Pair:
    """`folder` is relative to the study's output. A pair with a `problem` is reported, and not run."""

    id: str
    fixed: Path | None
    moving: Path | None
    folder: str
    problem: str = ""
    derivative: Path | None = None  # BIDS: the outputs' folder and the start of their names


def _folder_name(name: str) -> str:
    """Safe on any file system, and never outside the output."""
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name[:120])
    return f"_{safe}" if safe.lower() in _RESERVED else safe


def _default_ids(movings: list[Path]) -> list[str]:
    """The PET's name, with as many of its folders as it takes to tell the rows apart."""
    for depth in range(5):
        ids = ["_".join([*path.parent.parts[::-1][:depth][::-1], stem(path)]).strip("/_") for path in movings]
        if len({name.lower() for name in ids}) == len(set(movings)):
            break
    seen: Counter[str] = Counter()
    numbered = []
    for name in ids:
        seen[name.lower()] += 1
        numbered.append(name if seen[name.lower()] == 1 and name else f"{name}_{seen[name.lower()]}")
    return numbered


def pairs_from_csv(path: Path) -> list[Pair]:
    """Relative paths start from the CSV's folder, or else from the current one."""
    table = read_table(path, ("fixed", "moving"))
    if not table.rows:
        raise InputError(f"{path}: has no pairs under its header.")

    def located(cell: str) -> Path | None:
        given = Path(cell).expanduser()
        return (
            None
            if not cell
            else given
            if given.exists() and not (path.parent / given).exists()
            else path.parent / given
        )

    pairs: list[Pair] = []
    lines: dict[str, int] = {}
    for row, line, default in zip(
        table.rows, table.lines, _default_ids([Path(row["moving"]) for row in table.rows]), strict=True
    ):
        name = row.get("id") or default
        folder = _folder_name(name)
        if folder.lower() in lines:
            raise InputError(
                f"{path}, lines {lines[folder.lower()]} and {line}: both have the id {folder!r}; make them differ."
            )
        lines[folder.lower()] = line
        problem = "" if row["fixed"] and row["moving"] else f"{path}, line {line}: fixed or moving is empty."
        pairs.append(Pair(name, located(row["fixed"]), located(row["moving"]), folder, problem))
    return pairs
