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


def pairs_from_rows(
    rows: Sequence[Mapping[str, Any]], folder: Path, source: str, lines: Sequence[int] = ()
) -> list[Pair]:
    """Relative paths start from `folder`. `source` and `lines` say in messages where the rows stood."""
    if not rows:
        raise InputError(f"{source}: lists no pairs.")
    cells = [{key: str(row.get(key) or "") for key in ("fixed", "moving", "id")} for row in rows]
    default_ids = _default_ids([Path(row["moving"]) for row in cells])

    def located(cell: str) -> Path | None:
        return folder / Path(cell).expanduser() if cell else None

    pairs: list[Pair] = []
    taken: dict[str, int] = {}
    for row, line, default in zip(cells, lines or range(1, len(rows) + 1), default_ids, strict=True):
        name = row["id"] or default
        own_folder = _folder_name(name)
        if (earlier := taken.setdefault(own_folder.lower(), line)) != line:
            raise InputError(
                f"{source}, lines {earlier} and {line}: both have the id {own_folder!r}; make them differ."
            )
        problem = "" if row["fixed"] and row["moving"] else f"Line {line} of the list: fixed or moving is empty."
        pairs.append(Pair(name, located(row["fixed"]), located(row["moving"]), own_folder, problem))
    return pairs


def pairs_from_csv(path: Path) -> list[Pair]:
    table = read_table(path, ("fixed", "moving"))
    return pairs_from_rows(table.rows, path.parent, str(path), table.lines)
