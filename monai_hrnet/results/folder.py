"""The result folder: its files, its format version, and opening it again."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from monai_hrnet.alignment.quality import Quality
from monai_hrnet.errors import InputError, UsageError, reading
from monai_hrnet.fusion.fuser import FUSION_FILES
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.atomic import check_outputs
from monai_hrnet.io.transforms import read_displacement, write_displacement, write_matrix
from monai_hrnet.io.write import write_json
from monai_hrnet.results.spaces import Space, SpaceMapping
from monai_hrnet.version import __version__

RESULT_FORMAT = 1
RECORD, QUALITY, REPORT = "result.json", "quality.json", "report.html"
MATRIX, DISPLACEMENT = "transform.tfm", "displacement.nii.gz"
FIELD_OF_VIEW, MOVING_COPY = "field_of_view.nii.gz", "moving_original.nii.gz"
RESULT_FILES = (
    RECORD, QUALITY, REPORT, MATRIX, DISPLACEMENT, FIELD_OF_VIEW, MOVING_COPY, "moving_original.json",
    "registered.nii.gz", "registered.json", "registered.png", "registered.tif", *FUSION_FILES,
)  # fmt: skip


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
    }


def _restore_space(described: dict[str, Any]) -> Space:
    grid = Grid(tuple(described["shape"]), np.array(described["voxel_to_world"]), described["dimensions"])
    return Space(grid, described["is_picture"], described["geo_tags"])


def write_transform(folder: Path, transform: SpaceMapping, quality: Quality, settings: dict[str, Any]) -> None:
    mapping, grid = transform.mapping, transform.fixed.grid
    dimensions = max(grid.dimensions, transform.moving.grid.dimensions)
    if not settings["plane"]:
        write_matrix(folder / MATRIX, mapping.matrix, dimensions)
    if mapping.residual is not None:
        write_displacement(folder / DISPLACEMENT, mapping, grid)
    write_json(folder / QUALITY, quality.to_json())
    record = {
        "format_version": RESULT_FORMAT,
        "monai_hrnet": __version__,
        "settings": settings,
        "fixed": _describe_space(transform.fixed),
        "moving": _describe_space(transform.moving),
        "matrix": mapping.matrix.tolist(),
        "has_displacement": mapping.residual is not None,
    }
    write_json(folder / RECORD, record)


def read_record(folder: Path) -> tuple[dict[str, Any], Quality]:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a result folder: it has no {RECORD}.")
    with reading(folder / RECORD):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] > RESULT_FORMAT:
            raise InputError(f"{folder} has format {record['format_version']}, from a newer monai-hrnet; upgrade it.")
    with reading(folder / QUALITY):
        unit = "mm" if min(record["fixed"]["shape"]) > 1 else "px"
        return record, Quality.from_json(json.loads((folder / QUALITY).read_bytes()), unit)


@dataclass(frozen=True)
class SavedResult(SpaceMapping):
    """A transform from a result folder, with the verdict that it was given."""

    quality: Quality
    folder: Path

    def check_output(self, output: Path, inputs: list[Path], overwrite: bool) -> None:
        """The result's own files are inputs too."""
        if output.is_dir():
            raise UsageError(f"{output} is a folder; give the name of a file.")
        check_outputs([output], [*inputs, *(self.folder / name for name in RESULT_FILES)], overwrite)


def load_result(folder: Path | str) -> SavedResult:
    """Opens a saved result, for `apply`, `apply_to_points` and `inverse`."""
    folder = Path(folder)
    record, quality = read_record(folder)
    with reading(folder / RECORD):
        fixed, moving, matrix = (
            _restore_space(record["fixed"]),
            _restore_space(record["moving"]),
            np.array(record["matrix"]),
        )
        mapping = (
            read_displacement(folder / DISPLACEMENT, matrix, fixed.grid)
            if record["has_displacement"]
            else PointMapping(matrix)
        )
    return SavedResult(mapping, fixed, moving, quality, folder)
