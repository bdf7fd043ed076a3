"""A volume's result in the reader's terms."""

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.quality import Motion
from monai_hrnet.geometry.grid import move_points

_SIDES = (("left", "right"), ("back", "front"), ("bottom", "top"))


def describe_motion(matrix: np.ndarray, centre: np.ndarray) -> Motion:
    left, _, right = np.linalg.svd(matrix[:3, :3])
    turn = left @ right
    angles = Rotation.from_matrix(turn * np.linalg.det(turn)).as_euler("xyz", degrees=True)
    return Motion((move_points(matrix, centre) - centre).round(2).tolist(), angles.round(2).tolist())


def describe_cut(brain: np.ndarray, missed: np.ndarray) -> list[str]:
    """A note on the (3, n) `brain` points that the PET has `missed`, if there are enough to matter."""
    if missed.mean() < 0.003:
        return []
    offsets = (brain[:, missed].T - brain.mean(1)) / (brain.std(1) + 1e-9)
    # A slab that misses both ends has no mean direction, so the axis is that of the spread.
    axis = int(np.abs(offsets).mean(0).argmax())
    sides = [
        side for side, sign in zip(_SIDES[axis], (-1, 1), strict=True) if (sign * offsets[:, axis] > 0).mean() > 0.1
    ]
    share, where = max(missed.mean(), 0.01), " and ".join(sides)
    return [f"The PET's field of view is cut: it misses about {share:.0%} of the brain, at the {where}."]
