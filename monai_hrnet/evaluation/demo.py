"""Registers a simulated PET to a made-up MRI, whose true alignment is known."""

from pathlib import Path

import numpy as np

from monai_hrnet.alignment.quality import Quality
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.atomic import atomic_folder, check_folder
from monai_hrnet.io.write import write_image
from monai_hrnet.report.comparison import compare
from monai_hrnet.report.figures import save_picture_table
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy

FIGURE = "before_after.png"
_FILES = (FIGURE, "mri.nii.gz", "pet.nii.gz")


def run_demo(output: Path, registrar: Registrar, overwrite: bool = False) -> tuple[float, float, Quality]:
    """Writes both images, the result and a figure. Returns the error before and after, in mm, and the verdict."""
    # The demo always makes the same files, so it may replace its own.
    check_folder(output, _FILES, [], overwrite or (output / FIGURE).exists())
    case = volume_case(draw_head(phantom_anatomy(), np.random.RandomState(1), disease=0), seed=3)
    result = registrar(case.mri, case.pet)
    before, after = case.error_mm(PointMapping(np.eye(4))), case.error_mm(result.mapping)
    panels = compare(case.mri, case.pet, result.mapping, is_pet=True, centre=np.zeros(3))
    rows = [
        (f"before: {before:.1f} mm", [panel.before for panel in panels]),
        (f"after: {after:.2f} mm", [panel.after for panel in panels]),
    ]
    result.save(output / "result", overwrite or (output / FIGURE).exists())
    with atomic_folder(output, _FILES) as folder:
        write_image(folder / "mri.nii.gz", case.mri)
        write_image(folder / "pet.nii.gz", case.pet)
        save_picture_table(folder / FIGURE, [panel.title for panel in panels], rows)
    return before, after, result.quality
