"""What clinics' scanners and pipelines make of a tracer: from sharp PET to SPECT, early frames and binding maps."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.filters import FWHM_PER_SIGMA, blur, shrink
from monai_hrnet.simulation.anatomy import Tissue, is_brain
from monai_hrnet.simulation.fields import log_uniform, white_noise
from monai_hrnet.simulation.tomography import back_project, project

_VOXEL_MM = 2.0
_VIEWS = (32, 48, 64)
_ATTENUATION_PER_MM = (0.009, 0.013)  # of soft tissue, for PET and for SPECT's softer photons


@dataclass(frozen=True)
class Acquisition:
    """How a scan was made.

    Attributes:
        fwhm_mm: the image's resolution.
        noise: the deviation of the finished image in the brain, as a share of its level there.
        back_projected: whether it has filtered back-projection's streaks and negative values.
        attenuated: whether attenuation was left uncorrected, so that the rim is bright and the middle dim.
        binding_map: whether a reference level was taken off, and all but the brain masked.
    """

    fwhm_mm: float = 6.0
    noise: float = 0.05
    back_projected: bool = False
    attenuated: bool = False
    binding_map: bool = False


def draw_acquisition(random: np.random.RandomState) -> Acquisition:
    """Blur from 3 to 16 mm, and counts from a whole scan's down to one early frame's."""
    fwhm_mm = random.uniform(4.5, 9) if random.rand() < 0.3 else log_uniform(random, 3, 16)
    noise = log_uniform(random, 0.015, 0.14) if random.rand() < 0.82 else log_uniform(random, 0.14, 0.5)
    # Nobody filters a scan heavily and still leaves it very noisy.
    noise *= min(1, (7 / fwhm_mm) ** 0.5)
    back_projected, attenuated, binding_map = random.rand(3) < (0.18, 0.1, 0.11)
    return Acquisition(fwhm_mm, noise, bool(back_projected), bool(attenuated), bool(binding_map and not attenuated))


def _counting_noise(means: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    return white_noise(random, means.shape) * np.sqrt(means.clip(0) + np.float32(0.02) * means.mean())


def _reconstruct(
    activity: np.ndarray, tissue: np.ndarray, acquisition: Acquisition, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """The image without noise, and its noise at any strength."""
    if not (acquisition.back_projected or acquisition.attenuated):
        return activity, _counting_noise(activity, random)
    views = random.choice(_VIEWS) if acquisition.back_projected else _VIEWS[-1]
    sinogram = project(activity, views)
    if acquisition.attenuated:
        path_mm = _VOXEL_MM * project(shrink(tissue > 0), views)
        sinogram *= np.exp(-np.float32(random.uniform(*_ATTENUATION_PER_MM)) * path_mm)
    image = back_project(sinogram, activity.shape)
    if acquisition.back_projected:
        return image, back_project(_counting_noise(sinogram, random), activity.shape)
    return image.clip(0), _counting_noise(image, random)


def _binding_map(image: np.ndarray, tissue: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    coarse = tissue[1::2, 1::2, 1::2]
    brain = is_brain(coarse)
    kept = brain if random.rand() < 0.7 else brain & (coarse != Tissue.WHITE.value)
    mask = blur(kept, random.uniform(0.8, 2.5)) > random.uniform(0.2, 0.45)
    return (image - np.percentile(image[brain], random.uniform(0, 45))).clip(0) * mask


def acquire(
    activity: np.ndarray, tissue: np.ndarray, acquisition: Acquisition, random: np.random.RandomState
) -> np.ndarray:
    """The scan of `activity`, which has 2 mm voxels, in a head whose `tissue` has 1 mm ones."""
    sigma = acquisition.fwhm_mm * random.uniform([0.95, 0.95, 0.9], [1.05, 1.05, 1.2]) / FWHM_PER_SIGMA / _VOXEL_MM
    scatter = np.float32(random.uniform(0, 0.2)) * blur(activity, 18 / _VOXEL_MM)
    # Only part of the blur is the reconstruction's filter, which smooths the noise too.
    filtered = random.uniform(0.6, 0.95)
    detected = blur(activity + scatter, np.sqrt(1 - filtered**2) * sigma)
    image, noise = (blur(part, filtered * sigma) for part in _reconstruct(detected, tissue, acquisition, random))
    brain = is_brain(tissue[1::2, 1::2, 1::2])
    image += noise * np.float32(acquisition.noise * image[brain].mean() / noise[brain].std())
    if acquisition.binding_map:
        return _binding_map(image, tissue, random).astype(np.float32)
    return image if acquisition.back_projected else image.clip(0)
