"""Mappings as ITK and ANTs read them: fixed points to moving points, in LPS."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np

from monai_hrnet.errors import InputError, reading
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import Field, PointMapping
from monai_hrnet.io.nifti import write_nifti
from monai_hrnet.io.space import FLIP

_SLAB_VOXELS = 2**22


def _parameters(matrix: np.ndarray, dimensions: int) -> list[float]:
    lps = FLIP @ matrix @ FLIP
    return [*lps[:dimensions, :dimensions].ravel(), *lps[:dimensions, 3]]


def write_matrix(path: Path, matrix: np.ndarray, dimensions: int) -> None:
    parameters = _parameters(matrix, dimensions)
    path.write_text(
        "#Insight Transform File V1.0\n#Transform 0\n"
        f"Transform: AffineTransform_double_{dimensions}_{dimensions}\n"
        f"Parameters: {' '.join(repr(float(value)) for value in parameters)}\n"
        f"FixedParameters: {' '.join('0' * dimensions)}\n"
    )


def holds_matrix(path: Path, matrix: np.ndarray) -> bool:
    """Whether a file that `write_matrix` wrote still has these numbers."""
    words = (
        re.search(rf"^{key}:(.*)", path.read_text(errors="replace"), re.MULTILINE)
        for key in ("Parameters", "FixedParameters")
    )
    try:
        parameters, centre = (np.array(found[1].split() if found else [], float) for found in words)
    except ValueError:
        return False
    wanted = np.array(_parameters(matrix, len(centre)))
    return (
        parameters.shape == wanted.shape
        and bool(len(centre))
        and np.allclose(parameters, wanted, atol=1e-4)
        and not centre.any()
    )


def write_field(path: Path, field: Field) -> None:
    """On its own lattice, which is far smaller than the displacement on the image's grid."""
    np.savez(path, vectors=field.vectors, voxel_to_world=field.grid.voxel_to_world, dimensions=field.grid.dimensions)


def read_field(path: Path) -> Field:
    with np.load(path) as stored:
        vectors = stored["vectors"]
        return Field(vectors, Grid(vectors.shape[1:], stored["voxel_to_world"], int(stored["dimensions"])))


def write_displacement(path: Path, mapping: PointMapping, grid: Grid) -> None:
    """The whole mapping, its linear part included."""
    slabs = (
        FLIP[axis, axis].astype(np.float32) * mapping.displacement(slab, [axis])[0]
        for axis in range(grid.dimensions)
        for slab in grid.slabs(_SLAB_VOXELS)
    )
    write_nifti(path, grid, slabs, grid.dimensions, vectors=True)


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
