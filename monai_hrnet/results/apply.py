"""Carries a file through a saved result."""

from pathlib import Path

from monai_hrnet.errors import UsageError
from monai_hrnet.io.read import read_image
from monai_hrnet.io.sidecar import sidecar_path
from monai_hrnet.io.tables import read_table, write_table
from monai_hrnet.io.write import write_image
from monai_hrnet.results.folder import SavedResult
from monai_hrnet.results.spaces import SpaceMapping

_POINT_ENDINGS = (".csv", ".tsv", ".txt")


def _apply_to_table(transform: SpaceMapping, source: Path, output: Path, inverse: bool) -> None:
    """Moves the columns x, y and (for volumes) z, and keeps the others."""
    if output.suffix.lower() != ".csv":
        raise UsageError(f"{output}: points are written as .csv.")
    start, end = (transform.fixed, transform.moving) if inverse else (transform.moving, transform.fixed)
    columns = ("x", "y") if start.is_picture else ("x", "y", "z")
    table = read_table(source, columns)
    moved = transform.apply_to_points(table.numbers(columns), inverse)
    header = table.header + ["z"] * (not end.is_picture and "z" not in map(str.lower, table.header))
    rows = (
        row | dict(zip("xyz", point.round(5).tolist(), strict=False))
        for row, point in zip(table.rows, moved, strict=True)
    )
    write_table(output, header, ({name: row[name.lower()] for name in header} for row in rows))


def apply_to_file(
    saved: SavedResult,
    source: Path,
    output: Path,
    inverse: bool,
    labels: bool | None,
    orientation: str | None,
    overwrite: bool,
) -> list[str]:
    """Returns what the user should know."""
    saved.check_output(output, [source], overwrite)
    if source.suffix.lower() in _POINT_ENDINGS:
        _apply_to_table(saved, source, output, inverse)
        return []
    image = read_image(source, orientation)
    if image.sidecar:
        saved.check_output(sidecar_path(output), [sidecar_path(source)], overwrite)
    transform = saved.inverse() if inverse else saved
    notes = list(image.notes)
    if labels is None and (labels := image.is_labels):
        notes.append(f"{source} looks like a label map, so its integers were kept; --no-labels interpolates instead.")
    if image.is_volume and image.grid.matches(transform.fixed.grid) and not image.grid.matches(transform.moving.grid):
        notes.append(f"{source} was on the output's grid already; check the direction, which --inverse sets.")
    write_image(output, transform.resample(image, labels))
    return notes
