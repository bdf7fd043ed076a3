"""Completes a label map to a head with a T1-weighted image, and adds lesions."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.filters import blur
from monai_hrnet.simulation.anatomy import BRAIN_CENTRE, SHAPE, T1_WHITE, Anatomy, Tissue, is_brain
from monai_hrnet.simulation.fields import ellipsoid, smooth_noise

T1_LEVELS = np.array(
    [0, T1_WHITE, 68, 72, 92, 84, 102, 70, 102, 22, 22, 65, 12, 62, 170, 28, 115, 66, 48, 75, 80], np.uint8
)


@dataclass(frozen=True)
class Head:
    """Tissues, and a T1-weighted image with white matter at `T1_WHITE`, on the standard grid."""

    tissue: np.ndarray
    t1: np.ndarray


def _drawn_skull(anatomy: Anatomy, random: np.random.RandomState) -> np.ndarray:
    """Layers of bone and scalp, for a label map that has only a brain."""
    swell = np.exp(0.18 * smooth_noise(random, SHAPE, 35) + 0.05 * smooth_noise(random, SHAPE, 7))
    height = anatomy.hull_distance * swell
    layers = [
        (Tissue.CSF, random.uniform(0.5, 5.5)),
        (Tissue.BONE, random.uniform(1.2, 3)),
        (random.choice([Tissue.MARROW, Tissue.BONE]), random.uniform(1, 4)),
        (Tissue.BONE, random.uniform(1.2, 3)),
        (Tissue.MUSCLE, random.uniform(0, 3)),
        (Tissue.FAT, random.uniform(2, 7)),
        (Tissue.SKIN, random.uniform(0.5, 2)),
    ]
    kinds = np.array([kind for kind, _ in layers] + [Tissue.AIR], np.uint8)
    tops = np.cumsum([thickness for _, thickness in layers])
    shell = kinds[np.searchsorted(tops, np.arange(256) / 4)][(height * 4).clip(0, 255).astype(np.uint8)]
    return np.where(anatomy.tissue > 0, anatomy.tissue, shell)


def _with_fat(tissue: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """The labels have one class of soft tissue. Fat lies under the skin, behind the eyes, and between the muscles."""
    coarse = tissue[::2, ::2, ::2]
    fatness = random.uniform(5, 14) * blur(coarse == Tissue.AIR.value, 2.5) + 12 * blur(coarse == Tissue.EYE.value, 4)
    fatness += 0.6 * smooth_noise(random, coarse.shape, random.uniform(3, 7))
    fatness = fatness.repeat(2, 0).repeat(2, 1).repeat(2, 2) + 0.3 * smooth_noise(random, SHAPE, 3)
    return np.where((tissue == Tissue.MUSCLE.value) & (fatness > random.uniform(0.4, 1)), np.uint8(Tissue.FAT), tissue)


def real_head(anatomy: Anatomy) -> Head:
    """The subject as scanned: tissues outside the brain are read off the T1."""
    assert anatomy.t1 is not None
    levels = np.arange(256)
    kinds = np.select([levels < 32, levels < 105], [Tissue.BONE, Tissue.MUSCLE], Tissue.FAT).astype(np.uint8)
    tissue = kinds[anatomy.t1] * anatomy.scanned_head
    tissue[anatomy.hull_distance < 2] = Tissue.CSF
    return Head(np.where(anatomy.tissue > 0, anatomy.tissue, tissue), anatomy.t1)


def add_lesion(tissue: np.ndarray, random: np.random.RandomState) -> None:
    centre = BRAIN_CENTRE + random.uniform(-1, 1, 3) * (50, 60, 40)
    reach = ellipsoid(SHAPE, centre, random.uniform(7, 24) * random.uniform(0.7, 1.3, 3))
    tissue[is_brain(tissue) & (reach + 0.25 * smooth_noise(random, SHAPE, 8) < 1)] = Tissue.LESION


def thin_cortex(tissue: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """FreeSurfer's cortex reaches past the real one by about a millimetre, and real PET looks smaller by as much."""
    grey = (tissue == Tissue.CORTEX.value) | (tissue == Tissue.CEREBELLUM.value)
    outermost = grey & (blur(is_brain(tissue), 1.5) < random.uniform(0.62, 0.9))
    return np.where(outermost, np.uint8(Tissue.CSF), tissue)


def draw_head(anatomy: Anatomy, random: np.random.RandomState, disease: float = 0.25) -> Head:
    """A new head for this anatomy, with its real T1 where it has one. `disease` is the chance of large lesions."""
    if anatomy.t1 is not None:
        healthy = real_head(anatomy).tissue
    else:
        healthy = _with_fat(anatomy.tissue, random) if anatomy.has_skull else _drawn_skull(anatomy, random)
    tissue = healthy.copy()
    for _ in range(random.randint(1, 4) if random.rand() < disease else 0):
        add_lesion(tissue, random)
    levels: np.ndarray = T1_LEVELS * np.exp(random.normal(0, 0.05, len(T1_LEVELS)))
    levels[[Tissue.MARROW, Tissue.VESSEL]] *= random.uniform(0.4, 1.5, 2)
    grain = np.where(is_brain(np.arange(len(Tissue))), 0.03, 0.18).astype(np.float32)
    t1 = levels.astype(np.float32)[tissue] * (1 + grain[tissue] * smooth_noise(random, SHAPE, 2.5))
    t1 = blur(t1, random.uniform(0.4, 0.8)).clip(0, 255).astype(np.uint8)
    return Head(tissue, t1 if anatomy.t1 is None else np.where(tissue == healthy, anatomy.t1, t1))
