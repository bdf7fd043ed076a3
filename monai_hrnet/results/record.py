"""`result.json` and `quality.json`: what a result is, and all that it was made from."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.alignment import Quality
from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.fingerprint import checksum
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.write import write_json
from monai_hrnet.results.belonging import Space
from monai_hrnet.version import __version__

RESULT_FORMAT = 2
RECORD, QUALITY = "result.json", "quality.json"


@dataclass(frozen=True)
class ResultSettings:
    """`weights`, `start` and `inputs` are fingerprints of files. The defaults are how format 1 was made."""

    task: str
    content: str
    weights: str
    transform: str
    plane: str | None = None
    orientation: str | None = None
    inverted: bool = False
    output_grid: str = "mri"
    motion_correction: bool = False
    start: str | None = None
    keep_start: bool = False
    inputs: str | None = None


@dataclass(frozen=True)
class Record:
    """`files` has the checksum of each other file that we wrote. Format 1 kept none."""

    settings: ResultSettings
    fixed: Space
    moving: Space
    matrix: np.ndarray
    has_displacement: bool
    frame_matrices: list[np.ndarray] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    format_version: int = RESULT_FORMAT

    def ledger(self, folder: Path) -> Ledger:
        return Ledger(folder, self.files)


def _describe_space(space: Space) -> dict[str, Any]:
    return {
        "shape": space.grid.shape,
        "voxel_to_world": space.grid.voxel_to_world.tolist(),
        "dimensions": space.grid.dimensions,
        "is_picture": space.is_picture,
        "geo_tags": [
            [code, int(kind), count, np.asarray(value).tolist(), once]
            for code, kind, count, value, once in space.geo_tags
        ],
        "form_code": space.form_code,
    }


def _restore_space(described: dict[str, Any]) -> Space:
    grid = Grid(tuple(described["shape"]), np.array(described["voxel_to_world"]), described["dimensions"])
    return Space(grid, described["is_picture"], described["geo_tags"], described.get("form_code", 1))


def write_record(folder: Path, record: Record) -> None:
    content = {
        "format_version": record.format_version,
        "monai_hrnet": __version__,
        "settings": asdict(record.settings),
        "fixed": _describe_space(record.fixed),
        "moving": _describe_space(record.moving),
        "matrix": record.matrix.tolist(),
        "has_displacement": record.has_displacement,
        "frame_matrices": [matrix.tolist() for matrix in record.frame_matrices],
        "files": record.files,
    }
    write_json(folder / RECORD, content)


def read_record(folder: Path) -> Record:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a result folder: it has no {RECORD}.")
    with reading(folder / RECORD):
        content = json.loads((folder / RECORD).read_bytes())
        if content["format_version"] > RESULT_FORMAT:
            raise InputError(f"{folder} has format {content['format_version']}, from a newer monai-hrnet; upgrade it.")
        return Record(
            ResultSettings(**content["settings"]),
            _restore_space(content["fixed"]),
            _restore_space(content["moving"]),
            np.array(content["matrix"]),
            content["has_displacement"],
            [np.array(matrix) for matrix in content.get("frame_matrices", [])],
            content.get("files", {}),
            content["format_version"],
        )


def read_quality(folder: Path, record: Record) -> Quality:
    with reading(folder / QUALITY):
        return Quality.from_json(
            json.loads((folder / QUALITY).read_bytes()), "mm" if min(record.fixed.grid.shape) > 1 else "px"
        )


def note_written(folder: Path, names: list[str]) -> None:
    """Adds files that another command wrote in a result folder to its record, so that they go when it is replaced."""
    if (folder / RECORD).is_file() and (record := read_record(folder)).files:
        written = {name: checksum(folder / name) for name in names if (folder / name).is_file()}
        write_record(folder, replace(record, files=record.files | written))
