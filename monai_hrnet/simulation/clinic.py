"""Seeded volume cases as wide as the clinic: any tracer, scanner and MRI, in thick, tilted and cut stacks."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.filters import shrink
from monai_hrnet.geometry.grid import Grid, upright_grid
from monai_hrnet.geometry.mapping import Field, PointMapping, Resampler
from monai_hrnet.geometry.misalignment import draw_rigid_motion, rigid_matrix
from monai_hrnet.io.image import Image
from monai_hrnet.simulation.cases import ACTIVITY_GRID, HEAD_GRID, VolumeCase, brain_of
from monai_hrnet.simulation.fields import pick, smooth_noise, white_noise
from monai_hrnet.simulation.head import Head, thin_cortex
from monai_hrnet.simulation.mri import draw_mri
from monai_hrnet.simulation.pet import TRACER_SHARES, tracer_activity
from monai_hrnet.simulation.scanner import Acquisition, acquire, draw_acquisition

_STACK_SIDE_MM = 240
_THINNED_SHARE = 0.4
_MOST_DISTORTION_MM = 0.6


@dataclass(frozen=True)
class ClinicalCase(VolumeCase):
    tracer: str
    acquisition: Acquisition

    @property
    def is_ordinary_fdg(self) -> bool:
        scan = self.acquisition
        unusual = scan.back_projected or scan.attenuated or scan.binding_map
        return self.tracer == "fdg" and scan.fwhm_mm < 9 and scan.noise < 0.14 and not unusual


def _stack(pose: np.ndarray, pixel_mm: float, thickness_mm: float, length_mm: float) -> Grid:
    side = round(_STACK_SIDE_MM / pixel_mm)
    shape, spacing = (side, side, round(length_mm / thickness_mm)), np.array([pixel_mm, pixel_mm, thickness_mm])
    return Grid(shape, pose @ upright_grid(np.zeros(3), shape, spacing).voxel_to_world)


def _sliced(volume: np.ndarray, source: Grid, stack: Grid, distortion: Field | None = None) -> np.ndarray:
    """Each slice is the mean through its thickness."""
    samples = max(1, round(stack.spacing_mm[2] / 2))
    fine = stack.resized((*stack.shape[:2], samples * stack.shape[2]))
    return shrink(Resampler(PointMapping(np.eye(4), distortion), source, fine)(volume)[0], (1, 1, samples))


def _draw_slab(random: np.random.RandomState) -> tuple[np.ndarray, float]:
    """The pose and length of a tilted stack that misses the crown, the cerebellum or both."""
    length_mm = random.uniform(85, 150)
    angles, height_mm = random.uniform(-1, 1, 3) * (25, 6, 6), random.uniform(-15, 15)
    return rigid_matrix(angles, np.array([0, 0, height_mm]), np.zeros(3)), length_mm


def _draw_distortion(random: np.random.RandomState) -> Field:
    """No two scanners draw a head quite alike, chiefly because an MRI's gradients are not quite linear."""
    lattice = upright_grid(np.zeros(3), (16, 16, 16), 16.0)
    waves = np.stack([smooth_noise(random, lattice.shape, 5) for _ in range(3)])
    return Field(np.float32(random.uniform(0, _MOST_DISTORTION_MM)) * waves, lattice)


def _scan_mri(head: Head, random: np.random.RandomState, stack: Grid | None) -> Image:
    values, grid = draw_mri(head, random), stack or HEAD_GRID
    values = _sliced(values, HEAD_GRID, stack) if stack else values
    values *= np.exp(np.float32(random.uniform(0, 0.15)) * smooth_noise(random, values.shape, 90))
    values = np.abs(values + np.float32(random.uniform(0, 0.05)) * white_noise(random, values.shape))
    return Image.from_frames("the simulated MRI", grid, [values])


def clinical_case(head: Head, seed: int, truth: np.ndarray | None = None) -> ClinicalCase:
    """The PET is moved by `truth`, or else by a draw of the protocol `usual` or `wide`."""
    random = np.random.RandomState([seed, 2])
    drawn = draw_rigid_motion(random, str(random.choice(["usual", "wide"])), np.zeros(3))
    truth = drawn if truth is None else truth
    tracer, acquisition = pick(random, TRACER_SHARES), draw_acquisition(random)
    tissue = thin_cortex(head.tissue, random) if random.rand() < _THINNED_SHARE else head.tissue
    activity = acquire(tracer_activity(tissue, random, tracer), head.tissue, acquisition, random)

    pose, length_mm = _draw_slab(random)
    is_thick, is_cut = random.rand(2) < (0.35, 0.3)
    mri = _scan_mri(head, random, _stack(pose, 1.0, random.uniform(3, 7), length_mm) if is_thick else None)
    if not is_cut:
        pose, length_mm = rigid_matrix(random.uniform(-10, 10, 3), np.array([0, 0, -15]), np.zeros(3)), 215
    stack = _stack(pose, random.uniform(1.6, 3), random.uniform(2, 6 if is_cut else 3.5), length_mm)
    moved = Grid(stack.shape, truth @ stack.voxel_to_world)
    pet = Image.from_frames(
        "the simulated PET", moved, [_sliced(activity, ACTIVITY_GRID, stack, _draw_distortion(random))]
    )
    return ClinicalCase(mri, pet, truth, brain_of(head), tracer, acquisition)
