"""Whether a PET's left differs from its right as the MRI's does.

All heads are alike in what their two sides share. What differs between the sides, such as a wider ventricle or a
deeper sulcus, is one person's own, and much of it survives even a SPECT's blur. So the shared part teaches how the
MRI's levels become activity, and the differences are then compared: a stranger's agree by chance alone, and a mirror
image's disagree.
"""

import numpy as np

from monai_hrnet.alignment.head_scan import BRAIN_RADII_MM, HeadScan
from monai_hrnet.alignment.level_match import brightness_steps, correlation, least_squares
from monai_hrnet.alignment.midline import LEAST_SYMMETRY, Plane
from monai_hrnet.geometry.filters import blur, shrink
from monai_hrnet.geometry.fits import about_centre
from monai_hrnet.geometry.grid import Grid, move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler

_VOXEL_MM, _SHAPE = 4.0, (40, 48, 42)
_BLUR_MM = 4.0  # of the MRI; fitting it to each scanner tells no more
_NOISE_MM, _DETAIL_MM = 2.0, 5.5  # what is finer than the first is noise, and coarser than the second is shading
_SIGNAL_LEVELS = (0.3, 0.45)  # of the PET's bright parts, between which a voxel begins to count
# How much the sides differ, as a share of what they have in common. One person's differ by more than both of these.
_SYMMETRIC, _GROUP_MEAN = 0.04, 0.18
_TEMPLATE_MATCH = 0.25  # a template that was made symmetric has no sides to compare, and is given a modest figure
_REACH = 1.15  # of the brain's radii
_LEAST_VOXELS = 200


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of (..., across, along, up), each counted from the midline."""
    middle = values.shape[-3] // 2
    return values[..., middle:, :, :], values[..., middle - 1 :: -1, :, :]


class Sides:
    """An MRI on a grid whose first axis crosses its midline, so that flipping that axis mirrors the head."""

    def __init__(self, fixed: HeadScan, midline: Plane) -> None:
        self.has_midline = midline.symmetry > LEAST_SYMMETRY
        centre = (fixed.centre + move_points(midline.reflection, fixed.centre)) / 2
        upright = upright_grid(np.zeros(3), _SHAPE, _VOXEL_MM)
        self.grid = Grid(_SHAPE, about_centre(midline.axes, centre, np.zeros(3)) @ upright.voxel_to_world)
        self.offsets = upright.points().astype(np.float32) / BRAIN_RADII_MM[:, None, None, None].astype(np.float32)
        self.reach = np.linalg.norm(self.offsets, axis=0)
        fine = self.grid.resized(tuple(2 * side for side in _SHAPE))
        values, inside = Resampler(PointMapping(np.eye(4)), fixed.canvas.grid, fine)(fixed.canvas.channels[0])
        self.seen = inside[::2, ::2, ::2] & inside[1::2, 1::2, 1::2]
        top = np.percentile(values[::2, ::2, ::2][self.reach < 0.9], 99)
        self.levels = [shrink(step) for step in brightness_steps(values, top)]

    def match(self, moving: HeadScan, matrix: np.ndarray) -> float:
        """The correlation between how the PET's sides differ, and how the MRI says that they should."""
        activity, seen = Resampler(PointMapping(matrix), moving.canvas.grid, self.grid)(moving.canvas.channels[0])
        if moving.canvas.has_data:
            seen = moving.canvas.covers(move_points(matrix, self.grid.points()))
        seen = seen & self.seen
        seen &= seen[::-1]
        both = blur(activity + activity[::-1], _DETAIL_MM / _VOXEL_MM)
        head = seen & (self.reach < _REACH)
        if head.sum() < _LEAST_VOXELS or not self.has_midline:  # across any other plane, all heads differ alike
            return 0.0
        # Only where the PET has signal, as the scalp and the brain can be equally bright in an MRI.
        bright = float(np.percentile(both[head], 90)) + 1e-20
        low, high = (level * bright for level in _SIGNAL_LEVELS)
        weights = ((both - low) / (high - low)).clip(0, 1) * head
        share = seen.astype(np.float32)
        supports = {mm: blur(share, mm / _VOXEL_MM) + 1e-3 for mm in (_BLUR_MM, _NOISE_MM)}
        support, used = blur(weights, _DETAIL_MM / _VOXEL_MM) + 1e-3, _halves(weights)[0] > 0
        roots = np.sqrt(_halves(weights)[0][used])

        def smooth(values: np.ndarray, mm: float) -> np.ndarray:
            return blur(values * share, mm / _VOXEL_MM) / supports[mm]

        def detail(values: np.ndarray) -> np.ndarray:
            """(2, n): what the sides share, and how they differ."""
            right, left = _halves(values - blur(values * weights, _DETAIL_MM / _VOXEL_MM) / support)
            return np.stack([(right + left)[used], (right - left)[used]]) * roots

        activity = smooth(activity, _NOISE_MM)
        shared, differing = detail(activity)
        terms = np.stack([detail(smooth(level, _BLUR_MM)) for level in self.levels], 1)
        predicted = least_squares(terms[0], shared) @ terms
        # A plane or a fit that is slightly off makes the sides differ too, and in every head alike.
        across, along, up = np.gradient(activity + activity[::-1])
        x, y, z = self.offsets
        slips = np.stack([detail(slip)[1] for slip in (across, across * y, across * z, along * x, up * x)])
        pair = np.stack([predicted[1], differing])
        pair -= least_squares(slips, pair) @ slips
        in_mri, in_pet = np.linalg.norm(pair, axis=1) / (np.linalg.norm([predicted[0], shared], axis=1) + 1e-30)
        if 0 < in_mri < _SYMMETRIC or (0 < in_pet < _SYMMETRIC and in_mri < _GROUP_MEAN):
            return _TEMPLATE_MATCH
        return correlation(*pair)
