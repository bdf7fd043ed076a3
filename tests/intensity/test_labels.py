import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from monai_hrnet.intensity.labels import holds_labels
from monai_hrnet.io.read import read_image
from tests.support import values_of


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.float64])
def test_labels_are_known_by_their_values(head, dtype):
    assert holds_labels(head.tissue.astype(dtype))
    assert holds_labels((head.tissue[::2, ::2, ::2] == 2).astype(dtype))
    assert not holds_labels(head.t1.astype(dtype))


def test_whole_numbered_scans_are_not_labels(scene, head):
    assert not holds_labels((values_of(scene.pet) * 100).clip(0).astype(np.int16))
    assert not holds_labels(gaussian_filter(head.t1, 5))
    assert not holds_labels(np.array([-1000, 30, 40, 1200], np.int16)[head.tissue.clip(0, 3)])


def test_real_label_maps_and_scans(data):
    labels = ["brains/sub-0002/aseg.mgz", "heads/train/head-01.nii.gz"]
    scans = ["brains/sub-0002/T1.mgz", "spect_mri/val/moving/case-03.nii.gz", "tracers/val/dasb.nii.gz"]
    scans += ["tracers/mri.nii.gz", "spect_mri/val/fixed/case-04.nii.gz"]
    scans += [next((data / name / "val" / "moving").iterdir()) for name in ("pet_mri", "rgb_tir")]
    assert [name for name in labels + scans if read_image(data / name).is_labels] == labels
