"""The pairs of a study, from a CSV."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_hrnet.errors import InputError
from monai_hrnet.io.formats import stem
from monai_hrnet.io.tables import read_table

_RESERVED = ("summary.csv", "index.html", "uptake.csv", "reports")
_PATH_COLUMNS = ("fixed", "moving", "labels", "start")


@dataclass(frozen=True)
class Pair:
    """A pair with a `problem` is reported, and not run.

    Attributes:
        folder: for its result, relative to the study's output.
        title: what pages call it. An id that was made from a path may be a patient's name, and so is no title.
        derivative: in BIDS, the outputs' folder and the start of their names.
        candidates: in BIDS, each (MRI, labels) that may belong together, the likeliest first.
    """

    id: str
    fixed: Path | None
    moving: Path | None
    folder: str
    title: str
    problem: str = ""
    labels: Path | None = None
    start: Path | None = None
    derivative: Path | None = None
    candidates: tuple[tuple[Path, Path], ...] = ()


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


def _as_path(cell: str, folder: Path) -> Path:
    """A list that was written on Windows has backslashes between its folders."""
    return Path(cell if (folder / cell).exists() else cell.replace("\\", "/")).expanduser()


def pairs_from_rows(
    rows: Sequence[Mapping[str, Any]], folder: Path, source: str, lines: Sequence[int] = ()
) -> list[Pair]:
    """Relative paths start from `folder`. `source` and `lines` say in messages where the rows stood."""
    if not rows:
        raise InputError(f"{source}: lists no pairs.")
    paths = [{key: _as_path(str(row[key]), folder) for key in _PATH_COLUMNS if row.get(key)} for row in rows]
    default_ids = _default_ids([own.get("moving", Path()) for own in paths])
    pairs: list[Pair] = []
    taken: dict[str, int] = {}
    for row, own, line, default in zip(rows, paths, lines or range(1, len(rows) + 1), default_ids, strict=True):
        given = str(row.get("id") or "")
        own_folder = _folder_name(given or default)
        if (earlier := taken.setdefault(own_folder.lower(), line)) != line:
            raise InputError(
                f"{source}, lines {earlier} and {line}: both have the id {own_folder!r}; make them differ."
            )
        fixed, moving, labels, start = (folder / own[key] if key in own else None for key in _PATH_COLUMNS)
        problem = "" if fixed and moving else f"Line {line} of the list: fixed or moving is empty."
        pairs.append(Pair(given or default, fixed, moving, own_folder, given or f"line {line}", problem, labels, start))
    return pairs


def pairs_from_csv(path: Path) -> list[Pair]:
    table = read_table(path, ("fixed", "moving"))
    return pairs_from_rows(table.rows, path.parent, str(path), table.lines)
