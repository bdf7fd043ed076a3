"""Carries a file through a saved result."""

from pathlib import Path

from monai_hrnet.errors import UsageError
from monai_hrnet.io.formats import PICTURE_ENDINGS, ending
from monai_hrnet.io.points import POINT_ENDINGS, read_points
from monai_hrnet.io.read import read_image
from monai_hrnet.io.sidecar import holds_only_carried_fields, sidecar_path
from monai_hrnet.io.write import write_image
from monai_hrnet.results.folder import SavedResult


def _apply_to_points(saved: SavedResult, source: Path, output: Path, inverse: bool) -> None:
    wanted = ".fcsv" if source.suffix.lower() == ".fcsv" else ".csv"
    if output.suffix.lower() not in (wanted, ".csv"):
        raise UsageError(f"{output}: these points are written as {wanted}.")
    table = read_points(source, "xy" if (saved.fixed if inverse else saved.moving).is_picture else "xyz")
    table.write(output, saved.apply_to_points(table.points, inverse))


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
    saved.check_outputs([output], [source], overwrite)
    if source.suffix.lower() in POINT_ENDINGS:
        _apply_to_points(saved, source, output, inverse)
        return []
    image, sidecar = read_image(source, orientation), sidecar_path(output)
    # A sidecar like the ones that we write describes the image that is being replaced, and must go with it.
    is_stale = ending(output) not in PICTURE_ENDINGS and output.exists() and holds_only_carried_fields(sidecar)
    if image.sidecar or is_stale:
        saved.check_outputs([sidecar], [source], overwrite)
    notes = list(image.notes)
    if labels is None and image.is_labels:
        notes.append(f"{source} looks like a label map, so its values were kept; --no-labels interpolates instead.")
    write_image(output, (saved.inverse() if inverse else saved).carry(image, labels))
    if is_stale and not image.sidecar:
        sidecar.unlink()
    return notes
