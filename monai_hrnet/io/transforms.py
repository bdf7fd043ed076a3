"""Mappings as ITK and ANTs read them: fixed points to moving points, in LPS."""

from pathlib import Path

import nibabel as nib
import numpy as np

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import Field, PointMapping
from monai_hrnet.io.nifti import write_nifti
from monai_hrnet.io.space import FLIP


def write_matrix(path: Path, matrix: np.ndarray, dimensions: int) -> None:
    lps = FLIP @ matrix @ FLIP
    parameters = [*lps[:dimensions, :dimensions].ravel(), *lps[:dimensions, 3]]
    path.write_text(
        "#Insight Transform File V1.0\n#Transform 0\n"
        f"Transform: AffineTransform_double_{dimensions}_{dimensions}\n"
        f"Parameters: {' '.join(repr(float(value)) for value in parameters)}\n"
        f"FixedParameters: {' '.join('0' * dimensions)}\n"
    )


def write_displacement(path: Path, mapping: PointMapping, grid: Grid) -> None:
    """The whole mapping, its linear part included."""
    vectors = mapping.displacement(grid)[: grid.dimensions]
    vectors[:2] *= -1
    write_nifti(path, grid, vectors, grid.dimensions, vectors=True)


def read_displacement(path: Path, matrix: np.ndarray, grid: Grid) -> PointMapping:
    """The mapping that `write_displacement` saved, split again into `matrix` and the rest."""
    with reading(path):
        stored = nib.load(path).get_fdata(dtype=np.float32)  # type: ignore[attr-defined]
    if stored.shape != (*grid.shape, 1, grid.dimensions):
        raise InputError(f"{path} is not on the fixed image's grid, so it is from another result.")
    residual = PointMapping(matrix).displacement(grid)
    np.negative(residual, out=residual)
    for axis in range(grid.dimensions):
        residual[axis] += FLIP[axis, axis].astype(np.float32) * stored[..., 0, axis]
    return PointMapping(matrix, Field(residual, grid))
