"""Training pairs: oblique slices through simulated scans, shown as people and scanners show them."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib import colormaps
from scipy.spatial.transform import Rotation
from torch import Tensor

from monai_hrnet.geometry.filters import blur, shrink
from monai_hrnet.geometry.flows import pixel_grid, resize_field, sample
from monai_hrnet.geometry.grid import block_to_voxel
from monai_hrnet.geometry.misalignment import Misalignment
from monai_hrnet.geometry.resample import read_grid, read_points
from monai_hrnet.intensity.normalise import normalise, stack_pair
from monai_hrnet.intensity.unmap import unmap_colours
from monai_hrnet.simulation.anatomy import BRAIN_CENTRE, is_brain
from monai_hrnet.simulation.fields import pick, white_noise
from monai_hrnet.simulation.head import Head, thin_cortex
from monai_hrnet.simulation.mri import draw_mri
from monai_hrnet.simulation.pet import TRACER_SHARES, tracer_activity
from monai_hrnet.simulation.scanner import acquire, draw_acquisition

COLOUR_MAPS = ("jet", "hot", "turbo", "inferno", "viridis", "nipy_spectral", "gnuplot2", "rainbow", "CMRmap", "plasma")
_CUTS = {"neither": (False, False), "mri": (True, False), "pet": (False, True), "both": (True, True)}
_CUT_SHARES = {"neither": 0.62, "mri": 0.12, "pet": 0.12, "both": 0.14}
_UNSEEN_WEIGHT = 0.2  # of the brain beyond a field of view, where the flow can only be extrapolated
_BRAIN_REACH_MM = ((-64, 64), (-80, 82), (-68, 66))


@dataclass(frozen=True)
class Scans:
    """An aligned pair. The MRI has 1 mm voxels; the PET and the brain mask have 2 mm."""

    mri: np.ndarray
    pet: np.ndarray
    brain: np.ndarray


def _in_thick_slices(volume: np.ndarray, axis: int, voxels: int) -> np.ndarray:
    """Averaged into slices, and interpolated back."""
    factors = np.where(np.arange(3) == axis, voxels, 1)
    to_thick = np.linalg.inv(block_to_voxel(factors))
    return read_grid(shrink(volume, factors), to_thick, volume.shape, extend=True)[0]


def draw_scans(head: Head, random: np.random.RandomState, thinned_share: float = 0.0) -> Scans:
    """`thinned_share` is the chance that the PET's cortex is thinner than the labels'."""
    tissue = thin_cortex(head.tissue, random) if random.rand() < thinned_share else head.tissue
    activity = tracer_activity(tissue, random, pick(random, TRACER_SHARES))
    mri, pet = draw_mri(head, random), acquire(activity, head.tissue, draw_acquisition(random), random)
    if random.rand() < 0.33:
        axis = random.choice([0, 1, 2, 2, 2, 2])
        mri = _in_thick_slices(mri, axis, random.randint(2, 8))
        pet = _in_thick_slices(pet, axis, random.choice([1, 1, 2, 3]))
    brain = blur(is_brain(head.tissue[1::2, 1::2, 1::2]), 1.5) > 0.3
    return Scans(mri, pet, brain.astype(np.float32))


def _noise(random: np.random.RandomState, knots: int, size: int, channels: int = 1) -> Tensor:
    return resize_field(torch.from_numpy(white_noise(random, (1, channels, knots, knots))), (size, size))


def _draw_plane(random: np.random.RandomState, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The plane's centre, and the columns that step down, across and through it, in mm."""
    normal = random.choice(3, p=[0.27, 0.27, 0.46])
    axes = np.eye(3)[:, [*random.permutation([axis for axis in range(3) if axis != normal]), normal]]
    axes = (
        Rotation.from_rotvec(random.normal(0, (15, 8, 8)), degrees=True).as_matrix() @ axes * random.choice([-1, 1], 3)
    )
    position = np.mean([random.uniform(*_BRAIN_REACH_MM[normal]) for _ in range(random.choice([1, 1, 2]))])
    centre = BRAIN_CENTRE + random.normal(0, 7, 3)
    centre[normal] = BRAIN_CENTRE[normal] + position
    side_mm = random.uniform(185, 265) if random.rand() < 0.85 else random.uniform(160, 350)
    return centre, axes * np.r_[side_mm / size * random.uniform(0.92, 1.08, 2), 1]


def _field_of_view(points: Tensor, angle: float, ends: np.ndarray) -> Tensor:
    """1 between two parallel edges, which lie at the shares `ends` of the side from the centre."""
    size = points.shape[2]
    along = (points[:, :1] - size / 2) * np.cos(angle) + (points[:, 1:] - size / 2) * np.sin(angle)
    return torch.minimum(ends[0] * size - along, ends[1] * size + along).clamp(0, 1)


def _draw_fields_of_view(grid: Tensor, source: Tensor, random: np.random.RandomState) -> list[Tensor]:
    """Of the MRI and of the PET. Stacks of one patient often end near each other, which says nothing exact."""
    angle, ends = random.randint(4) * np.pi / 2 + random.normal(0, 0.15), random.uniform([0.12, 0.15], [0.45, 0.9])
    views = []
    for points, is_cut in zip((grid, source), _CUTS[pick(random, _CUT_SHARES)], strict=True):
        own_angle, own_ends = angle + random.normal(0, 0.1), (ends + random.normal(0, 0.05, 2)).clip(0.1)
        views.append(_field_of_view(points, own_angle, own_ends) if is_cut else torch.ones_like(grid[:, :1]))
    return views


def _show_mri(image: Tensor, random: np.random.RandomState) -> Tensor:
    size = image.shape[2]
    image = image * (random.uniform(0, 0.2) * _noise(random, 4, size)).exp()
    image = (image + random.uniform(0, 0.045) * _noise(random, size, size)).abs()
    if random.rand() < 0.4:  # a display window
        image = (image - random.uniform(0, 0.2)).clamp(0, random.uniform(0.9, 1.5))
    return image ** np.exp(random.normal(0, 0.2))


def _show_pet(image: Tensor, field_of_view: Tensor, random: np.random.RandomState) -> Tensor:
    size = image.shape[2]
    image = normalise(image * (random.uniform(0, 0.1) * _noise(random, 5, size)).exp())
    if random.rand() < 0.55:  # a display window
        image = (image - random.uniform(0, 0.55) * random.rand() ** 0.5).clamp(0, random.uniform(0.7, 1.5))
    if random.rand() < 0.5:  # a palette's uneven steps
        levels = np.r_[0, np.cumsum(np.exp(random.normal(0, 0.4, 8)))]
        image = torch.from_numpy(np.interp(image.numpy(), np.linspace(0, 1.5, 9), levels).astype(np.float32))
    image = image * field_of_view
    if random.rand() < 0.06:
        levels = (image / image.max().clamp_min(1e-6))[0, 0].numpy() * random.uniform(0.7, 1.1)
        colours = colormaps[random.choice(COLOUR_MAPS)](levels, bytes=True)[..., :3]
        image = torch.from_numpy(unmap_colours(colours))[None, None]
    return image


def draw_slice_pair(
    scans: Scans, misalignment: Misalignment, random: np.random.RandomState, out_of_plane: float = 0.0
) -> dict[str, Tensor]:
    """`out_of_plane` tilts and shifts the PET's slice: 1 is about 5° and 3 mm, as volumes have at first."""
    size = misalignment.flow.shape[2]
    grid = pixel_grid((size, size))
    # Bending the plane and the anatomy in it makes many brains of few.
    bend = _noise(random, random.randint(4, 10), size, 3) * torch.tensor([size / 90, size / 90, 2.0]).view(1, 3, 1, 1)
    bend = bend * random.uniform(0.1, 0.9)

    def read(volume: np.ndarray, voxel_mm: int, points: Tensor) -> Tensor:
        position = axes / voxel_mm @ points.numpy().reshape(3, -1) + (centre[:, None] + 0.5) / voxel_mm - 0.5
        return torch.from_numpy(read_points(volume, position)).view(1, 1, size, size)

    def lifted(points: Tensor) -> Tensor:
        return torch.cat([points - (size - 1) / 2, torch.zeros_like(points[:, :1])], 1)

    fixed_points = lifted(grid) + bend
    for _ in range(100):
        centre, axes = (part.astype(np.float32) for part in _draw_plane(random, size))
        mask = read(scans.brain, 2, fixed_points)
        if mask.mean() > 0.03:
            break
    moving_points = lifted(misalignment.source) + sample(bend, misalignment.source, padding="border")
    tilt = torch.tensor(random.normal(0, 0.09, 2) * 224 / size, dtype=torch.float32).view(1, 2, 1, 1)
    moving_points[:, 2] += out_of_plane * ((moving_points[:, :2] * tilt).sum(1) + random.normal(0, 3))

    mri_view, pet_view = _draw_fields_of_view(grid, misalignment.source, random)
    fixed = _show_mri(read(scans.mri, 1, fixed_points), random) * mri_view
    moving = _show_pet(read(scans.pet, 2, moving_points), pet_view, random)
    seen = mri_view * sample(pet_view, grid + misalignment.flow, padding="border")
    weights = mask[0] * seen[0].clamp_min(_UNSEEN_WEIGHT) + 0.02
    return {"image": stack_pair(fixed, moving, 1), "flow": misalignment.flow[0], "mask": weights}
