"""Registers a simulated PET to a made-up MRI, whose true alignment is known."""

from pathlib import Path

import numpy as np

from monai_hrnet.alignment.quality import Quality
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.ownership import Ledger, checksums
from monai_hrnet.io.write import write_image
from monai_hrnet.report.comparison import Comparison
from monai_hrnet.report.figures import save_picture_table
from monai_hrnet.results.folder import RESULT_FILES, earlier_files
from monai_hrnet.results.record import RECORD
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy

FIGURE = "before_after.png"
_FILES = (FIGURE, "mri.nii.gz", "pet.nii.gz")


def run_demo(output: Path, registrar: Registrar, overwrite: bool = False) -> tuple[float, float, Quality]:
    """Writes both images, the result and a figure. Returns the error before and after, in mm, and the verdict."""
    ledger = Ledger.read(output)
    ledger.claim(_FILES, [], overwrite)
    earlier = earlier_files(output / "result")
    earlier.claim((name for name in RESULT_FILES if name != RECORD), [], overwrite)
    case = volume_case(draw_head(phantom_anatomy(), np.random.RandomState(1), disease=0), seed=3)
    result = registrar(case.mri, case.pet)
    before, after = case.error_mm(PointMapping(np.eye(4))), case.error_mm(result.mapping)
    views = Comparison(case.mri, case.pet, result.mapping, is_pet=True, centre=np.zeros(3)).three_planes()
    rows = [
        (f"before: {before:.1f} mm", [view.before for view in views]),
        (f"after: {after:.2f} mm", [view.after for view in views]),
    ]
    result.save(output / "result", overwrite or FIGURE in ledger.written)
    with atomic_folder(output) as folder:
        write_image(folder / "mri.nii.gz", case.mri)
        write_image(folder / "pet.nii.gz", case.pet)
        save_picture_table(folder / FIGURE, [view.title for view in views], rows)
        ledger.add(checksums(folder), folder)
    return before, after, result.quality
