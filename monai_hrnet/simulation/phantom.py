"""A made-up brain with gyri, nuclei and ventricles, for the demo and for tests that have no data."""

import numpy as np

from monai_hrnet.geometry.filters import blur
from monai_hrnet.simulation.anatomy import BRAIN_CENTRE, SHAPE, Anatomy, Tissue
from monai_hrnet.simulation.fields import ellipsoid, smooth_noise

# Centres in mm from the brain's, for the right side, and radii.
_CEREBRUM = (
    ((0, -8, 10), (66, 76, 54)),
    ((0, 32, 8), (54, 52, 44)),
    ((41, 6, -22), (23, 42, 21)),
    ((20, -52, -2), (30, 34, 27)),
)
_DEEP = (
    (Tissue.BRAINSTEM, (0, -10, -42), (11, 12, 38)),
    (Tissue.BRAINSTEM, (0, -5, -38), (15, 14, 14)),
    (Tissue.THALAMUS, (11, -6, 2), (9, 15, 10)),
    (Tissue.STRIATUM, (26, 12, 0), (6, 16, 11)),
    (Tissue.STRIATUM, (14, 24, 7), (6, 12, 10)),
    (Tissue.PALLIDUM, (20, 8, -3), (4, 8, 6)),
    (Tissue.LIMBIC, (28, -2, -21), (7, 18, 6)),
    (Tissue.VENTRICLE, (7, 8, 17), (6, 28, 6)),
    (Tissue.VENTRICLE, (20, -28, 11), (6, 15, 9)),
    (Tissue.VENTRICLE, (0, 0, -1), (1.5, 13, 9)),
    (Tissue.VENTRICLE, (0, -24, -36), (6, 4, 9)),
)


def _both_sides(centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
    right = ellipsoid(SHAPE, BRAIN_CENTRE + centre - (0.5, 0, 0), radii)
    return np.minimum(right, right[::-1])


def phantom_anatomy(seed: int = 0) -> Anatomy:
    """Each seed folds the cortex differently."""
    random = np.random.RandomState(seed)
    lobes = np.minimum.reduce([_both_sides(*lobe) for lobe in _CEREBRUM])
    hindbrain = _both_sides((19, -44, -42), (32, 29, 22))
    cerebrum = (blur(lobes < 1, 3) + 0.04 * smooth_noise(random, SHAPE, 25) > 0.5) & (hindbrain > 1.2)
    core = _both_sides((0, 2, 4), (34, 44, 24)) < 1
    cerebrum[SHAPE[0] // 2 - 1 : SHAPE[0] // 2 + 1] &= core[SHAPE[0] // 2 - 1 : SHAPE[0] // 2 + 1]

    # Sulci are the zero crossings of a band-limited field, cut only so deep.
    field = smooth_noise(random, SHAPE, 8)
    field -= blur(field, 5)
    shallow = blur(cerebrum & (np.abs(np.arange(SHAPE[0]) - SHAPE[0] / 2)[:, None, None] > 4), 8) < 0.965
    cerebrum &= ~((np.abs(field) < 0.085 * field.std()) & shallow & ~core)
    tissue = np.where(blur(cerebrum, 1.9) < 0.94, np.uint8(Tissue.CORTEX), np.uint8(Tissue.WHITE)) * cerebrum
    tissue[hindbrain < 1] = Tissue.CEREBELLUM
    tissue[hindbrain + 0.13 * smooth_noise(random, SHAPE, 4) < 0.27] = Tissue.WHITE
    for kind, centre, radii in _DEEP:
        tissue[_both_sides(centre, radii) < 1] = kind
    return Anatomy(tissue)
