"""The result folder: its files, and opening it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from monai_hrnet.alignment import Quality
from monai_hrnet.errors import InputError, UsageError, reading
from monai_hrnet.fusion.fuser import FUSION_FILES
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.fingerprint import checksum
from monai_hrnet.io.ownership import Ledger, check_outputs
from monai_hrnet.io.read import read_image
from monai_hrnet.io.transforms import holds_matrix, read_displacement, read_field
from monai_hrnet.results.record import QUALITY, RECORD, Record, ResultSettings, read_quality, read_record
from monai_hrnet.results.spaces import SpaceMapping

REPORT, THUMBNAIL = "report.html", "thumbnail.jpg"
MATRIX, LTA, FSL, FRAMES, MOTION = "transform.tfm", "transform.lta", "transform.fsl.mat", "frames.tfm", "motion.tsv"
DISPLACEMENT, WARP = "displacement.nii.gz", "warp.npz"
FIELD_OF_VIEW, MOVING_COPY, ANATOMY = "field_of_view.nii.gz", "moving_original.nii.gz", "fixed_anatomy.nii.gz"
MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "framewise_displacement", "measured")
FORMAT_1_FILES = (
    RECORD, QUALITY, REPORT, MATRIX, DISPLACEMENT, FIELD_OF_VIEW, MOVING_COPY, "moving_original.json",
    "registered.nii.gz", "registered.json", "registered.png", "registered.tif", *FUSION_FILES,
)  # fmt: skip
RESULT_FILES = (*FORMAT_1_FILES, THUMBNAIL, LTA, FSL, FRAMES, MOTION, WARP, ANATOMY)


def earlier_files(folder: Path) -> Ledger:
    """What an earlier result here is made of. Format 1 kept no list, and owned all of its names."""
    try:
        record = read_record(folder)
    except InputError:
        return Ledger(folder)
    if record.format_version > 1:
        return record.ledger(folder)
    return Ledger(folder, {name: checksum(folder / name) for name in FORMAT_1_FILES if (folder / name).is_file()})


@dataclass(frozen=True)
class SavedResult(SpaceMapping):
    """A mapping from a result folder, with the verdict that it was given."""

    quality: Quality
    settings: ResultSettings
    folder: Path

    def check_outputs(self, outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
        """The result's own files are inputs too."""
        if outputs[0].is_dir():
            raise UsageError(f"{outputs[0]} is a folder; give the name of a file.")
        check_outputs(outputs, [*inputs, *(self.folder / name for name in RESULT_FILES)], overwrite)


def check_unedited(folder: Path, record: Record) -> None:
    """We use the record's numbers, and other tools use these files, so an edit to one would be ignored by us alone."""
    ledger, present = record.ledger(folder), [name for name in RESULT_FILES if (folder / name).is_file()]
    edited = [
        name
        for name in (LTA, FSL, FRAMES, DISPLACEMENT)
        if name in present and name in record.files and not ledger.is_ours(name)
    ]
    if MATRIX in present and not record.settings.plane and not holds_matrix(folder / MATRIX, record.matrix):
        edited.insert(0, MATRIX)
    if edited:
        raise InputError(
            f"{folder / edited[0]} has been edited, and the rest of the result has not. "
            "To use your own transform, register again with --start FILE --keep-start."
        )


def load_result(folder: Path | str) -> SavedResult:
    """Opens a saved result, for `apply`, `apply_to_points` and `inverse`."""
    folder = Path(folder)
    record = read_record(folder)
    check_unedited(folder, record)
    mapping = PointMapping(record.matrix)
    if record.has_displacement and record.format_version == 1:
        mapping = read_displacement(folder / DISPLACEMENT, record.matrix, record.fixed.grid)
    elif record.has_displacement:
        with reading(folder / WARP):
            mapping = PointMapping(record.matrix, read_field(folder / WARP))
    spaces = [record.fixed, record.moving]
    if ANATOMY in record.files:
        spaces[record.settings.inverted] = replace(
            spaces[record.settings.inverted], read_anatomy=partial(read_image, folder / ANATOMY)
        )
    frames = mapping.followed_by([matrix @ np.linalg.inv(record.matrix) for matrix in record.frame_matrices])
    return SavedResult(mapping, spaces[0], spaces[1], frames, read_quality(folder, record), record.settings, folder)
