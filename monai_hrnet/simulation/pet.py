"""A tracer's distribution in a map of tissues, and an ordinary PET scan of it."""

import numpy as np

from monai_hrnet.errors import check_choice
from monai_hrnet.geometry.filters import FWHM_PER_SIGMA, blur, shrink
from monai_hrnet.simulation.anatomy import Tissue, is_brain
from monai_hrnet.simulation.fields import ellipsoid, smooth_noise, white_noise

# Ranges of uptake for white matter, cortex, cerebellum, thalamus, striatum, pallidum, limbic grey and brainstem.
TRACERS = {
    "fdg": ((0.18, 0.42), (0.95, 1.05), (0.6, 1.1), (0.75, 1.2), (0.85, 1.3), (0.4, 0.7), (0.5, 0.85), (0.35, 0.7)),
    "amyloid": ((0.9, 1.0), (0.3, 1.2), (0.3, 0.55), (0.6, 1.0), (0.5, 1.2), (0.7, 1.0), (0.45, 0.8), (0.8, 1.1)),
    "tau": ((0.55, 0.85), (0.6, 1.1), (0.5, 0.7), (0.6, 1.0), (0.7, 1.3), (0.8, 1.4), (0.7, 1.4), (0.5, 0.8)),
    "striatal": ((0.1, 0.25), (0.14, 0.35), (0.1, 0.3), (0.2, 0.45), (0.8, 1.2), (0.3, 0.6), (0.15, 0.35), (0.1, 0.35)),
    "other": ((0.15, 0.6), (0.6, 1.2), (0.1, 1.2), (0.3, 1.6), (0.3, 1.6), (0.3, 1.2), (0.4, 1.4), (0.1, 1.0)),
}
# The first minutes of any tracer show the blood, and the flow to the grey matter.
EARLY = "early"
_MOST_IN_SOFT_TISSUE = {"fdg": 0.3, "amyloid": 0.5, "tau": 0.7, "striatal": 0.15, "other": 0.4}
TRACER_SHARES = {"fdg": 0.6, "amyloid": 0.11, "tau": 0.06, "striatal": 0.08, "other": 0.11, EARLY: 0.04}


def _uptake(tracer: str, random: np.random.RandomState) -> np.ndarray:
    if tracer == EARLY:
        uptake = _uptake("fdg", random)
        uptake[Tissue.VESSEL] = random.uniform(0.5, 4)
        return uptake
    brain, soft_limit = TRACERS[check_choice("tracer", tracer, TRACERS)], _MOST_IN_SOFT_TISSUE[tracer]
    uptake = np.zeros(len(Tissue), np.float32)
    uptake[Tissue.WHITE : Tissue.BRAINSTEM + 1] = random.uniform(*np.array(brain).T)
    soft = random.uniform(0.1, 1) * np.float32(soft_limit)
    uptake[Tissue.VENTRICLE] = random.uniform(0, 0.1) * uptake[Tissue.CORTEX]
    uptake[Tissue.CSF] = random.uniform(0, 0.3) * uptake[Tissue.CORTEX]
    uptake[Tissue.LESION] = random.choice([random.uniform(0, 0.3), random.uniform(0.3, 2.5)])
    uptake[Tissue.BONE : Tissue.EYE + 1] = soft * random.uniform([0.2, 0.7, 0.3, 0.1], [1, 1.2, 1, 0.8])
    uptake[Tissue.MARROW] = 2 * uptake[Tissue.BONE]
    uptake[Tissue.MUCOSA] = uptake[Tissue.MUSCLE] + uptake[Tissue.EYE]
    uptake[[Tissue.VESSEL, Tissue.SKIN]] = uptake[Tissue.MUSCLE]
    uptake[Tissue.WHITE_LESION] = 0.7 * uptake[Tissue.WHITE]
    return uptake


def _add_foci(activity: np.ndarray, tissue: np.ndarray, voxel_mm: float, random: np.random.RandomState) -> None:
    """What the MRI doesn't show: hot glands and muscles outside the brain, and hot or cold regions in it."""
    brain = is_brain(tissue)
    soft = (tissue >= Tissue.MUSCLE.value) & (tissue <= Tissue.EYE.value)
    low = soft & (np.arange(tissue.shape[2]) < np.flatnonzero(brain.any((0, 1))).mean())
    for region, count, inside in ((low, random.choice([0, 2, 6]), False), (brain, random.choice([0, 0, 1, 3]), True)):
        places = np.flatnonzero(region)
        for place in random.choice(places, count) if len(places) else ():
            radii = random.uniform(6, 32 if inside else 24) * random.uniform(0.6, 1.4, 3) / voxel_mm
            bump = np.maximum(
                1 - ellipsoid(tissue.shape, np.array(np.unravel_index(place, tissue.shape)), radii) ** 2, 0
            )
            if inside:
                activity *= 1 + bump * brain * np.float32(random.uniform(-0.85, 0.7))
            else:
                activity += bump * soft * np.float32(random.uniform(0.1, 1.2))


def tracer_activity(
    tissue: np.ndarray, random: np.random.RandomState, tracer: str, voxel_mm: float = 1.0, foci: bool = True
) -> np.ndarray:
    """True activity on a grid of half the resolution, whose voxel i covers voxels 2i and 2i + 1 of `tissue` (RAS)."""
    activity = shrink(_uptake(tracer, random)[tissue])
    shape, step_mm = activity.shape, 2 * voxel_mm
    variation = random.uniform(0.03, 0.2) * smooth_noise(random, shape, random.uniform(25, 70) / step_mm)
    variation += random.uniform(0, 0.14) * smooth_noise(random, shape, random.uniform(7, 16) / step_mm)
    activity *= np.exp(variation)
    if foci:
        _add_foci(activity, tissue[1::2, 1::2, 1::2], step_mm, random)
    return activity


def simulate_pet(
    tissue: np.ndarray, random: np.random.RandomState, tracer: str = "fdg", voxel_mm: float = 1.0, foci: bool = True
) -> np.ndarray:
    """A whole scan on a good scanner, on the grid of `tracer_activity`. `scanner.acquire` has the wider range."""
    activity, step_mm = tracer_activity(tissue, random, tracer, voxel_mm, foci), 2 * voxel_mm
    activity += np.float32(random.uniform(0, 0.12)) * blur(activity, 18 / step_mm)  # scatter

    fwhm_mm = random.uniform(4.5, 9) * random.uniform([0.95, 0.95, 0.9], [1.05, 1.05, 1.2])
    noise = white_noise(random, activity.shape)
    noise *= np.sqrt(activity + np.float32(0.01)) * np.float32(random.uniform(0.03, 0.45))
    # Reconstruction filters the noise along with the signal, but only part of the blur is that filter.
    sigma = fwhm_mm / FWHM_PER_SIGMA / step_mm
    return blur(blur(activity, 0.6 * sigma) + noise, 0.8 * sigma)
