import numpy as np
from scipy.ndimage import distance_transform_edt

from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.read import read_image
from monai_hrnet.report.comparison import Comparison
from monai_hrnet.report.views import cut_view, view_grids
from tests.support import ball, nifti


def test_a_spot_on_the_left_is_drawn_beside_the_l(scene):
    spot = nifti(ball(scene.mri, np.array([-50, 0, 0]), 12).astype(np.float32), scene.mri.affine).slicer[::-1]
    for panel in Comparison(
        read_image(scene.mri), read_image(spot), PointMapping(np.eye(4)), True, np.zeros(3)
    ).three_planes()[:2]:
        assert panel.left == "L"
        assert np.nonzero(panel.after[..., 0] > 200)[1].mean() < 0.35 * panel.after.shape[1]


def test_no_view_shows_the_face_or_outlines_the_scalp(data):
    mri = read_image(data / "brains" / "sub-0002" / "T1.mgz")
    labels = read_image(data / "brains" / "sub-0002" / "aseg.mgz")
    centre = move_points(labels.grid.voxel_to_world, np.argwhere(labels.reference).mean(0))
    comparison = Comparison(mri, mri, PointMapping(np.eye(4)), True, centre)
    distance_mm = distance_transform_edt(labels.reference[::2, ::2, ::2] == 0, 2).astype(np.float32)
    for view, grid in zip(comparison.three_planes(), view_grids(centre), strict=True):
        away = cut_view(distance_mm, labels.grid.shrunk(np.full(3, 2)), grid)
        assert view.anatomy[away > 22].max() < 0.02
        assert view.unregistered[away > 22].max() < 0.02
        assert (away[view.lines > 0] < 5).mean() > 0.95
