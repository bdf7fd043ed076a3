"""Tables of points, as 3D Slicer, R and spreadsheets write them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_hrnet.errors import InputError
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.io.tables import Table, as_text, column_key, read_table

POINT_ENDINGS = (".csv", ".tsv", ".txt", ".fcsv")
_SYSTEM = re.compile(r"coordinate\s*_?system\W*(\w+)", re.IGNORECASE)
_SYSTEMS = {"RAS": "RAS", "0": "RAS", "LPS": "LPS", "1": "LPS"}  # older Slicers write numbers
_UNIT = re.compile(r"[(\[](.*)[)\]]")
_SLICER_HEADER = "# columns = "


@dataclass(frozen=True)
class PointTable:
    """`signs` takes the file's coordinates to RAS, and back."""

    table: Table
    axes: str
    signs: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.table.numbers(self.axes) * self.signs[: len(self.axes)]

    def write(self, path: Path, points: np.ndarray) -> None:
        """The same file with these RAS points. Only a spreadsheet's formulas are changed, to text."""
        header = self.table.header + ["z"] * (points.shape[1] == 3 and "z" not in map(column_key, self.table.header))
        keys = [column_key(name) for name in header]
        with atomic_file(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            file.writelines(f"{line}\r\n" for line in self.table.preamble if line.startswith("#"))
            writer = csv.writer(file)
            if not header[0].startswith(_SLICER_HEADER):
                writer.writerow(map(as_text, header))
            else:
                file.write(",".join(header) + "\r\n")
            for cells, point in zip(self.table.cells, (points * self.signs[: points.shape[1]]).round(5), strict=True):
                row = [as_text(cell) for cell in [*cells, *[""] * (len(header) - len(cells))]]
                for axis, value in zip("xyz", point, strict=False):
                    row[keys.index(axis)] = f"{value + 0:.8g}"
                writer.writerow(row)


def read_points(path: Path, axes: str) -> PointTable:
    """`axes` is `xy` for a picture's pixels, and `xyz` for millimetres."""
    table = read_table(path, axes, extra_cells=path.suffix.lower() == ".fcsv")
    stated = next((found[1].upper() for line in table.preamble if (found := _SYSTEM.search(line))), None)
    if stated is not None and stated not in _SYSTEMS:
        raise InputError(f"{path}: the coordinate system {stated} is neither RAS nor LPS.")
    if stated is None and axes == "xyz" and "t" in map(column_key, table.header):
        raise InputError(
            f"{path}: the columns x, y, z and t are ambiguous: ANTs writes them in LPS, and other tools in RAS. "
            "Say which in a first line, as '# CoordinateSystem = LPS'."
        )
    for name in (name for name in table.header if column_key(name) in set(axes)):
        unit = found[1].strip().lower() if (found := _UNIT.search(name)) else ""
        if unit not in (("", "mm") if axes == "xyz" else ("", "px", "pixel", "pixels")):
            raise InputError(f"{path}: the column {name!r} must be in {'mm' if axes == 'xyz' else 'pixels'}.")
    is_lps = axes == "xyz" and _SYSTEMS.get(stated or "") == "LPS"
    return PointTable(table, axes, np.array([-1, -1, 1] if is_lps else [1, 1, 1]))
