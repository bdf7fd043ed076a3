"""CSV files, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.io.atomic import atomic_file

MAX_TABLE_BYTES = 2**28
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Table:
    """`rows` are keyed by the header's names in lower case, and `lines` are their line numbers."""

    path: Path
    header: list[str]
    rows: list[dict[str, str]]
    lines: list[int]

    def numbers(self, columns: Sequence[str]) -> np.ndarray:
        """A comma inside a cell is a decimal comma, unless other cells have decimal points."""
        cells = [
            (line, row[column].replace("−", "-"))
            for line, row in zip(self.lines, self.rows, strict=True)
            for column in columns
        ]
        has_points = any("." in cell for _, cell in cells)
        for line, cell in cells:
            if not _NUMBER.fullmatch(cell) or ("," in cell and has_points):
                raise InputError(f"{self.path}, line {line}: {cell!r} is not a plain number, such as -12.5.")
        return np.array([float(cell.replace(",", ".")) for _, cell in cells]).reshape(-1, len(columns))


def _rows_under_header(text: str, delimiter: str, required: Sequence[str]) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    for start, (_, cells) in enumerate(rows):
        if set(required) <= {cell.lower() for cell in cells}:
            return [(line, row) for line, row in rows[start:] if any(row)]
    return []


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The header is the first row that has the `required` columns, with commas, semicolons or tabs between them."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: too large; the limit for a table is {MAX_TABLE_BYTES // 2**20} MB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = next(filter(None, (_rows_under_header(text, delimiter, required) for delimiter in ",;\t")), None)
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path}: not a UTF-8 table; save it as CSV UTF-8.") from None
    if found is None:
        raise InputError(f"{path}: no header row with the columns {', '.join(required)}.")
    (_, header), *body = found
    names = [name.lower() for name in header]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path}: the column {min(repeated)!r} stands twice.")
    for line, row in body:
        if any(row[len(names) :]):
            raise InputError(
                f"{path}, line {line}: has more cells than the header; quote any value with a separator in it."
            )
    rows = [dict(zip(names, [*row, *[""] * len(names)], strict=False)) for _, row in body]
    return Table(path, [name for name in header if name], rows, [line for line, _ in body])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}" if np.isfinite(value) else ""
    # A spreadsheet would run such text as a formula.
    is_formula = (
        isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    )
    return f"'{value}" if is_formula else value


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic_file(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
