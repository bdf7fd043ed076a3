"""Seeded test cases with exact truth, from a head as it was scanned."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_fill_holes

from monai_hrnet.geometry.grid import Grid, move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import draw_rigid_motion
from monai_hrnet.io.image import Image
from monai_hrnet.simulation.anatomy import BRAIN_CENTRE, SHAPE, is_brain
from monai_hrnet.simulation.head import Head
from monai_hrnet.simulation.pet import simulate_pet

HEAD_GRID = upright_grid((np.array(SHAPE) - 1) / 2 - BRAIN_CENTRE, SHAPE, 1.0)  # the brain's centre is the origin
ACTIVITY_GRID = HEAD_GRID.shrunk(np.full(3, 2))
_MRI_GRID = upright_grid(HEAD_GRID.centre, (256, 256, 256), 1.0)
_PET_SHAPE, _PET_SPACING_MM = (128, 128, 90), np.array([2, 2, 2.4])
_SLICE_POSITIONS_MM = (np.linspace(-48, 48, 10), np.linspace(-60, 60, 10), np.linspace(-45, 50, 10))


@dataclass(frozen=True)
class VolumeCase:
    """`truth` takes the MRI's points to the PET's. `brain` is (3, n) points in the MRI's brain."""

    mri: Image
    pet: Image
    truth: np.ndarray
    brain: np.ndarray

    def error_mm(self, mapping: PointMapping) -> float:
        """TRE: the mean distance between found and true positions."""
        return float(np.linalg.norm(mapping(self.brain) - move_points(self.truth, self.brain), axis=0).mean())


def brain_mask(activity: np.ndarray) -> np.ndarray:
    """The protocols' brain: above 15% of a 0..1 scale, with holes filled."""
    return binary_fill_holes(activity > 0.15)


def brain_of(head: Head) -> np.ndarray:
    """(3, n) points, 4 mm apart."""
    return move_points(HEAD_GRID.voxel_to_world, 4.0 * np.argwhere(is_brain(head.tissue[::4, ::4, ::4])).T)


def _resampled(volume: np.ndarray, source: Grid, target: Grid, matrix: np.ndarray | None = None) -> np.ndarray:
    return Resampler(PointMapping(np.eye(4) if matrix is None else matrix), source, target)(volume)[0]


def scan_pet(
    activity: np.ndarray, truth: np.ndarray, source: Grid = ACTIVITY_GRID, brain_centre: np.ndarray | float = 0
) -> Image:
    """Activity moved by `truth`, on a scanner's grid of 2×2×2.4 mm."""
    grid = upright_grid(move_points(truth, brain_centre + np.array([0.0, 0.0, -15.0])), _PET_SHAPE, _PET_SPACING_MM)
    return Image.from_frames("the simulated PET", grid, [_resampled(activity, source, grid, np.linalg.inv(truth))])


def volume_case(
    head: Head,
    seed: int,
    protocol: str = "usual",
    tracer: str = "fdg",
    foci: bool = False,
    mri: np.ndarray | None = None,
) -> VolumeCase:
    """A 256³ MRI, by default the head's T1, and a PET moved by one draw of `protocol`."""
    random = np.random.RandomState(seed)
    truth = draw_rigid_motion(random, protocol, np.zeros(3))
    pet = scan_pet(simulate_pet(head.tissue, random, tracer, foci=foci), truth)
    fixed = Image.from_frames(
        "the simulated MRI", _MRI_GRID, [_resampled(head.t1 if mri is None else mri, HEAD_GRID, _MRI_GRID)]
    )
    return VolumeCase(fixed, pet, truth, brain_of(head))


def aligned_slices(head: Head, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ten 256×256 T1 and FDG slices in each plane, at 0.875 mm and in grey levels 0..255."""
    activity = simulate_pet(head.tissue, np.random.RandomState(seed), foci=False).clip(0)
    activity *= 255 / np.percentile(activity, 99.9)
    pairs = []
    for axis, positions in enumerate(_SLICE_POSITIONS_MM):
        for position in positions:
            shape = tuple(1 if other == axis else 256 for other in range(3))
            grid = upright_grid(position * np.eye(3)[axis], shape, 0.875)
            mri, pet = (
                np.rot90(_resampled(*source, grid).squeeze())
                for source in ((head.t1, HEAD_GRID), (activity, ACTIVITY_GRID))
            )
            pairs.append((mri.round().astype(np.uint8), pet.clip(0, 255).round().astype(np.uint8)))
    return pairs
