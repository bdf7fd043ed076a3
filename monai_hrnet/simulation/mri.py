"""MRI of any common weighting, made by bending a head's T1 so that its real texture is kept."""

import numpy as np

from monai_hrnet.geometry.filters import blur
from monai_hrnet.simulation.anatomy import T1_WHITE, Tissue
from monai_hrnet.simulation.fields import pick
from monai_hrnet.simulation.head import T1_LEVELS, Head

# Ranges of brightness for CSF, grey matter, white matter, muscle, fat and lesions.
CONTRASTS = {
    "t1": ((0.02, 0.3), (0.5, 0.85), (0.95, 1.0), (0.4, 0.9), (0.9, 2.4), (0.3, 1.4)),
    "t2": ((0.9, 1.5), (0.42, 0.62), (0.25, 0.4), (0.08, 0.3), (0.15, 1.1), (0.5, 1.2)),
    "flair": ((0.0, 0.2), (0.75, 0.9), (0.5, 0.7), (0.2, 0.5), (0.3, 1.3), (0.9, 1.4)),
    "pd": ((0.6, 1.1), (0.85, 1.0), (0.65, 0.8), (0.4, 0.7), (0.6, 1.3), (0.9, 1.2)),
}
CONTRAST_SHARES = {"t1": 0.5, "t2": 0.36, "flair": 0.08, "pd": 0.06}
_OUTSIDE = [Tissue.AIR, Tissue.BONE, Tissue.MUSCLE, Tissue.FAT, Tissue.MARROW, Tissue.VESSEL, Tissue.SKIN]


def simulate_mri(head: Head, random: np.random.RandomState, contrast: str = "t1", stripped: bool = False) -> np.ndarray:
    """A noise-free image on the head's grid. `stripped` removes all that lies outside the skull's cavity."""
    csf, grey, white, muscle, fat, lesion = (random.uniform(*bounds) for bounds in CONTRASTS[contrast])
    t1 = np.arange(256)
    inside = np.interp(t1, [random.uniform(15, 40), random.uniform(62, 76), T1_WHITE, 160], [csf, grey, white, white])
    outside = np.interp(t1, [0, 18, 62, 170, 255], [0, 0.1 * muscle, muscle, fat, 1.2 * fat])
    table = np.tile(inside, (len(Tissue), 1))
    table[Tissue.THALAMUS : Tissue.BRAINSTEM + 1] *= random.uniform(0.9, 1.1, (5, 1))
    if contrast != "t1":
        table[Tissue.PALLIDUM] *= random.uniform(0.5, 1)  # iron
        table[[Tissue.THALAMUS, Tissue.STRIATUM]] += random.uniform(-0.1, 0.6) * (grey - white)
    table[Tissue.LESION] = lesion * t1 / T1_LEVELS[Tissue.LESION]
    if contrast != "t1":
        table[Tissue.WHITE_LESION] = lesion
    table[_OUTSIDE] = outside * (not stripped)
    table[Tissue.MUCOSA] = outside * random.uniform(1, 3.5 if contrast == "t2" else 1.3) * (not stripped)
    table[Tissue.EYE] = csf * (not stripped)
    if stripped and random.rand() < 0.4:
        table[Tissue.CSF] = 0
    return table.astype(np.float32).ravel()[(head.tissue.astype(np.uint16) << 8) | head.t1]


def draw_mri(head: Head, random: np.random.RandomState) -> np.ndarray:
    """Any weighting, now and then skull-stripped, and now and then as smooth as a template."""
    mri = simulate_mri(head, random, pick(random, CONTRAST_SHARES), stripped=random.rand() < 0.1)
    return blur(mri, random.uniform(1, 2.2) if random.rand() < 0.07 else random.uniform(0.35, 0.7))
