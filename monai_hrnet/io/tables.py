"""CSV files, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.errors import InputError, reading
from monai_hrnet.io.atomic import atomic_file

MAX_TABLE_BYTES = 2**28
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_SIGNED_WORDS = re.compile(r"[+-]+(/[+-])?\s*([^\W\d_][^\W\d]*\s*)*")


def column_key(name: str) -> str:
    """In lower case, and without a unit in brackets."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", name).lower()


@dataclass(frozen=True)
class Table:
    """`cells` has a list for each row under the `header`, and `lines` their numbers. `preamble` stood above it."""

    path: Path
    header: list[str]
    cells: list[list[str]]
    lines: list[int]
    preamble: list[str]

    @cached_property
    def rows(self) -> list[dict[str, str]]:
        """By `column_key`."""
        keys = [column_key(name) for name in self.header]
        return [dict(zip(keys, [*row, *[""] * len(keys)], strict=False)) for row in self.cells]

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
        if set(required) <= set(map(column_key, cells)):
            return [(line, row) for line, row in rows[start:] if any(row)]
    return []


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: too large; the limit for a table is {MAX_TABLE_BYTES // 2**20} MB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not a UTF-8 table; save it as CSV UTF-8.") from None


def read_table(path: Path, required: Sequence[str], extra_cells: bool = False) -> Table:
    """The header is the first row that has the `required` columns, with commas, semicolons or tabs between them."""
    text = read_text(path)
    with reading(path):
        found = next(filter(None, (_rows_under_header(text, delimiter, required) for delimiter in ",;\t")), None)
    if found is None:
        raise InputError(f"{path}: no header row with the columns {', '.join(required)}.")
    (header_line, header), *body = found
    names = [column_key(name) for name in header]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path}: the column {min(repeated)!r} stands twice.")
    for line, row in body:
        if any(row[len(names) :]) and not extra_cells:
            raise InputError(
                f"{path}, line {line}: has more cells than the header; quote any value with a separator in it."
            )
    preamble = text.splitlines()[: header_line - 1]
    return Table(path, header, [row for _, row in body], [line for line, _ in body], preamble)


def as_text(cell: str) -> str:
    """A spreadsheet would run some text as a formula. A sign before a plain word or number, as in +ve, is harmless."""
    start = cell.lstrip()
    is_harmless = _NUMBER.fullmatch(start) or _SIGNED_WORDS.fullmatch(start)
    return f"'{cell}" if start.startswith(("=", "+", "-", "@")) and not is_harmless else cell


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}" if np.isfinite(value) else ""
    return as_text(value) if isinstance(value, str) else value


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A `.tsv` is as BIDS has it, with tabs and with n/a for what is missing."""
    is_tsv = path.suffix.lower() == ".tsv"
    with atomic_file(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n") if is_tsv else csv.writer(file)
        writer.writerow(map(_cell, columns))
        for row in rows:
            cells = (_cell(row.get(column)) for column in columns)
            writer.writerow("n/a" if is_tsv and cell in ("", None) else cell for cell in cells)
