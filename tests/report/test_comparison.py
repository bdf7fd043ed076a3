import numpy as np

from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.read import read_image
from monai_hrnet.report.comparison import compare
from tests.support import ball, nifti


def test_a_spot_on_the_left_is_drawn_beside_the_l(scene):
    spot = nifti(ball(scene.mri, np.array([-50, 0, 0]), 12).astype(np.float32), scene.mri.affine).slicer[::-1]
    for panel in compare(read_image(scene.mri), read_image(spot), PointMapping(np.eye(4)), True, np.zeros(3))[:2]:
        assert panel.left == "L"
        assert np.nonzero(panel.after[..., 0] > 200)[1].mean() < 0.35 * panel.after.shape[1]
