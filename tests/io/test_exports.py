import nibabel as nib
import numpy as np
import pytest

from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import rigid_matrix
from monai_hrnet.io.transforms import write_displacement


@pytest.mark.parametrize(("turn", "voxels", "vector"), [(0, 2, (-4, 0, 0)), (30, 1, (-1.732, -1, 0))])
def test_a_displacement_is_written_as_itk_reads_it(tmp_path, turn, voxels, vector):
    affine = rigid_matrix(np.array([0, 0, turn]), np.zeros(3), np.zeros(3)) @ np.diag([2, 2, 2, 1])
    write_displacement(
        tmp_path / "d.nii.gz", PointMapping(translation(voxels * affine[:3, 0])), Grid((4, 5, 6), affine)
    )
    field = nib.load(tmp_path / "d.nii.gz")
    assert (field.shape, field.header["intent_code"]) == ((4, 5, 6, 1, 3), 1007)
    np.testing.assert_allclose(field.get_fdata()[1, 2, 3, 0], vector, atol=1e-3)
