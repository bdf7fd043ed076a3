"""Linear transforms in other tools' formats. Ours take the fixed image's RAS points to the moving image's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid

_MOST_BYTES = 2**20
_MOST_STRETCH = 3.0


def _as_image(grid: Grid) -> nib.Nifti1Image:
    """nitransforms takes a grid only as an image."""
    return nib.Nifti1Image(np.broadcast_to(np.uint8(0), grid.shape), grid.voxel_to_world)


def write_lta(path: Path, matrix: np.ndarray, fixed: Grid, moving: Grid) -> None:
    from nitransforms.io.lta import FSLinearTransformArray

    # FreeSurfer's `src` is the moving volume. nitransforms fills it from `reference`, so the two are swapped here.
    found = FSLinearTransformArray.from_ras(matrix[None], moving=_as_image(fixed), reference=_as_image(moving))
    path.write_text(found.to_string())


def write_fsl(path: Path, matrix: np.ndarray, fixed: Grid, moving: Grid) -> None:
    from nitransforms.io.fsl import FSLLinearTransform

    path.write_text(
        FSLLinearTransform.from_ras(matrix, moving=_as_image(moving), reference=_as_image(fixed)).to_string()
    )


def write_itk_series(path: Path, matrices: Sequence[np.ndarray]) -> None:
    from nitransforms.io.itk import ITKLinearTransformArray

    path.write_text(ITKLinearTransformArray.from_ras(np.array(matrices)).to_string())


def _from_lta(text: str, fixed: Grid, moving: Grid) -> np.ndarray:
    from nitransforms.io.lta import FSLinearTransformArray

    (found,) = FSLinearTransformArray.from_string(text)["xforms"]

    def lies_on(volume: Any, grid: Grid) -> bool:
        return Grid(tuple(volume["volume"]), volume.as_affine()).matches(grid)

    # It names both volumes, so one that was made from the MRI to the PET can be told and turned round.
    is_reversed = lies_on(found["dst"], moving) and not lies_on(found["src"], moving)
    return np.linalg.inv(found.to_ras()) if is_reversed else found.to_ras()


def read_linear(path: Path, fixed: Grid, moving: Grid) -> np.ndarray:
    """From ITK's or ANTs's file, FreeSurfer's LTA or FSL's matrix, each of which registers `moving` to `fixed`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path}: too large for a linear transform; give a .tfm, an .lta or FSL's .mat.")
    content = path.read_bytes()
    with reading(path):
        if b"nxforms" in content:
            matrix = _from_lta(content.decode("utf-8-sig"), fixed, moving)
        elif b"Transform" in content or path.suffix.lower() == ".h5":
            from monai_hrnet.io.itk import read_itk_matrix

            matrix = read_itk_matrix(path)
        else:
            from nitransforms.io.fsl import FSLLinearTransform

            found = FSLLinearTransform.from_string(content.decode("utf-8-sig"))
            matrix = found.to_ras(moving=_as_image(moving), reference=_as_image(fixed))
    matrix = np.asarray(matrix, np.float64)
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) <= 0 or np.linalg.cond(matrix[:3, :3]) > _MOST_STRETCH:
        raise InputError(f"{path}: the transform mirrors or flattens the image, so it can't be a start.")
    return matrix
