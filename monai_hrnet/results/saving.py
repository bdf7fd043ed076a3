"""Writes a result folder."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from monai_hrnet.fusion.fuser import Fusion
from monai_hrnet.host import own_settings
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.exports import write_fsl, write_itk_series, write_lta
from monai_hrnet.io.image import Image
from monai_hrnet.io.nifti import write_nifti
from monai_hrnet.io.ownership import check_folder, checksums
from monai_hrnet.io.tables import write_table
from monai_hrnet.io.transforms import write_displacement, write_field, write_matrix
from monai_hrnet.io.write import natural_ending, write_image, write_json
from monai_hrnet.report.result_page import result_page
from monai_hrnet.results import folder as names
from monai_hrnet.results.record import QUALITY, RECORD, Record, write_record
from monai_hrnet.threads import side_by_side

if TYPE_CHECKING:
    from monai_hrnet.results.result import Result


def _write_registered(result: "Result", folder: Path) -> None:
    # Unless the caller has it already, the image is not kept: on a fine grid it is most of the memory.
    image = vars(result).get("image") or result.resampled()
    write_image(folder / f"registered{natural_ending(image)}", image)


def _write_companions(result: "Result", folder: Path) -> None:
    """`regions` measures on the PET's own grid and checks labels against the MRI, wherever those have gone by then."""
    onto = result.onto_output
    field_of_view = onto.field_of_view(result.moving)
    write_nifti(folder / names.FIELD_OF_VIEW, onto.fixed.grid, [field_of_view], form_code=onto.fixed.form_code)
    write_image(folder / names.MOVING_COPY, result.moving)
    if anatomy := result.spaces.fixed.anatomy or result.spaces.moving.anatomy:
        write_image(folder / names.ANATOMY, anatomy)


def _write_report(result: "Result", fusion: Fusion | None, labels: Image | None, folder: Path) -> None:
    settings, is_pet = result.settings, result.settings.content == "pet" and not result.settings.inverted
    shown = {key: value for key, value in asdict(settings).items() if key not in ("inputs", "start")}
    fused = (fusion.colour, fusion.scores) if fusion else None
    page, thumbnail = result_page(
        result.fixed, result.moving, result.mapping, result.quality, shown, is_pet, fused, labels
    )
    (folder / names.REPORT).write_text(page, encoding="utf-8")
    (folder / names.THUMBNAIL).write_bytes(thumbnail)


def _write_transforms(result: "Result", folder: Path) -> None:
    mapping, fixed, moving = result.mapping, result.fixed.grid, result.moving.grid
    if mapping.residual is not None:
        write_displacement(folder / names.DISPLACEMENT, mapping, fixed)
        write_field(folder / names.WARP, mapping.residual)
    if frames := result.quality.frames:
        write_table(
            folder / names.MOTION,
            names.MOTION_COLUMNS,
            (asdict(frame) | {"measured": int(frame.measured)} for frame in frames),
        )
    if result.settings.plane:
        return
    write_matrix(folder / names.MATRIX, mapping.matrix, max(fixed.dimensions, moving.dimensions))
    if result.fixed.is_volume:
        write_lta(folder / names.LTA, mapping.matrix, fixed, moving)
        write_fsl(folder / names.FSL, mapping.matrix, fixed, moving)
    if result.frame_mappings:
        write_itk_series(folder / names.FRAMES, [one.matrix for one in result.frame_mappings])


@own_settings()
def save_result(result: "Result", folder: Path, overwrite: bool, fusion: Fusion | None, labels: Image | None) -> None:
    check_folder(folder, names.RESULT_FILES, result.inputs, overwrite)
    earlier = names.earlier_files(folder)
    with atomic_folder(folder, earlier.stale(earlier.written, result.inputs), last=RECORD) as unfinished:
        if fusion:
            fusion.write(unfinished)
        writers = [partial(_write_registered, result), partial(_write_report, result, fusion, labels)]
        writers += [partial(_write_companions, result)] * result.fixed.is_volume
        side_by_side(lambda write: write(unfinished), writers)
        _write_transforms(result, unfinished)
        write_json(unfinished / QUALITY, result.quality.to_json())
        spaces, has_displacement = result.spaces, result.mapping.residual is not None
        matrices = [one.matrix for one in result.frame_mappings]
        write_record(
            unfinished,
            Record(
                result.settings,
                spaces.fixed,
                spaces.moving,
                result.mapping.matrix,
                has_displacement,
                matrices,
                checksums(unfinished),
            ),
        )
