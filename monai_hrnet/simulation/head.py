"""Draws a whole head around a brain: skull, scalp, face, neck, atrophy and lesions."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.filters import blur
from monai_hrnet.simulation.anatomy import BRAIN_CENTRE, SHAPE, T1_WHITE, Anatomy, Tissue, is_brain
from monai_hrnet.simulation.fields import ellipsoid, smooth_noise

T1_LEVELS = np.array([0, T1_WHITE, 68, 72, 92, 84, 102, 70, 102, 22, 22, 65, 12, 62, 170, 28], np.uint8)


@dataclass(frozen=True)
class Head:
    """Tissues, and a T1-weighted image with white matter at `T1_WHITE`, on the standard grid."""

    tissue: np.ndarray
    t1: np.ndarray


def _face_and_neck(anatomy: Anatomy, random: np.random.RandomState) -> np.ndarray:
    """Blobs of muscle, fat, bone and air: the network should learn to ignore them, not to recognise them."""

    def part(centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
        return ellipsoid(
            SHAPE, BRAIN_CENTRE + centre + random.uniform(-6, 6, 3) * (0.2, 1, 1), radii * random.uniform(0.88, 1.15, 3)
        )

    outline = np.minimum(part((0, 42, -68), (66, 60, 78)), part((0, -14, -130), (62, 64, 135)))
    blobs = smooth_noise(random, SHAPE, random.uniform(7, 16)) + 0.6 * smooth_noise(random, SHAPE, 3.5)
    kinds = np.array([Tissue.BONE, Tissue.MUSCLE, Tissue.FAT], np.uint8)
    tissue = kinds[(blobs > random.uniform(-1.2, -0.3)).astype(np.uint8) + (blobs > random.uniform(0.3, 1.2))]
    tissue[outline > random.uniform(0.7, 0.92)] = Tissue.FAT
    tissue[outline > 1] = Tissue.AIR
    front = np.flatnonzero(anatomy.tissue.any((0, 2)))[-1]
    eye = np.array([random.uniform(29, 35), front - random.uniform(4, 16), BRAIN_CENTRE[2] - random.uniform(22, 40)])
    for side in (-1, 1):
        centre = eye * (side, 1, 1) + (BRAIN_CENTRE[0], 0, 0)
        tissue[ellipsoid(SHAPE, centre - (4 * side, 12, 0), (17, 27, 17)) < 1] = Tissue.FAT
        tissue[ellipsoid(SHAPE, centre, (12, 12, 12)) < 1] = Tissue.EYE
    return tissue


def _drawn_surroundings(anatomy: Anatomy, random: np.random.RandomState) -> np.ndarray:
    tissue = _face_and_neck(anatomy, random)
    swell = np.exp(0.18 * smooth_noise(random, SHAPE, 35) + 0.05 * smooth_noise(random, SHAPE, 7))
    height = anatomy.hull_distance * swell
    layers = [
        (Tissue.CSF, random.uniform(0.5, 5.5)),
        (Tissue.BONE, random.uniform(1.2, 3)),
        (random.choice([Tissue.FAT, Tissue.MUSCLE, Tissue.BONE]), random.uniform(1, 4)),  # marrow
        (Tissue.BONE, random.uniform(1.2, 3)),
        (Tissue.MUSCLE, random.uniform(0, 3)),
        (Tissue.FAT, random.uniform(2, 7)),
        (Tissue.MUSCLE, random.uniform(0.5, 2)),
    ]
    kinds = np.array([kind for kind, _ in layers] + [Tissue.AIR], np.uint8)
    tops = np.cumsum([thickness for _, thickness in layers])
    shell = kinds[np.searchsorted(tops, np.arange(256) / 4)][(height * 4).clip(0, 255).astype(np.uint8)]
    return np.where((tissue == Tissue.AIR.value) | (height < tops[1]), shell, tissue)


def real_head(anatomy: Anatomy) -> Head:
    """The subject as scanned: tissues outside the brain are read off the T1."""
    assert anatomy.t1 is not None
    levels = np.arange(256)
    kinds = np.select([levels < 32, levels < 105], [Tissue.BONE, Tissue.MUSCLE], Tissue.FAT).astype(np.uint8)
    tissue = kinds[anatomy.t1] * anatomy.scanned_head
    tissue[anatomy.hull_distance < 2] = Tissue.CSF
    return Head(np.where(anatomy.tissue > 0, anatomy.tissue, tissue), anatomy.t1)


def _shrink(tissue: np.ndarray, anatomy: Anatomy, random: np.random.RandomState) -> None:
    """Atrophy: sulci widen and ventricles grow."""
    brain = is_brain(tissue)
    wetness = blur(~brain, random.uniform(1, 1.8)) * np.exp(0.35 * smooth_noise(random, SHAPE, 40))
    tissue[brain & (wetness > random.uniform(0.15, 0.4))] = Tissue.CSF
    growth = random.uniform(0, 7) * (tissue == Tissue.WHITE.value).astype(np.float32) + random.uniform(-1, 2)
    tissue[brain & (anatomy.ventricle_distance < growth)] = Tissue.VENTRICLE


def add_lesion(tissue: np.ndarray, random: np.random.RandomState) -> None:
    centre = BRAIN_CENTRE + random.uniform(-1, 1, 3) * (50, 60, 40)
    reach = ellipsoid(SHAPE, centre, random.uniform(7, 24) * random.uniform(0.7, 1.3, 3))
    tissue[is_brain(tissue) & (reach + 0.25 * smooth_noise(random, SHAPE, 8) < 1)] = Tissue.LESION


def draw_head(anatomy: Anatomy, random: np.random.RandomState, disease: float = 0.4) -> Head:
    """A new head for this brain. `disease` is the chance of atrophy, and half of it that of lesions."""
    tissue = np.where(anatomy.tissue > 0, anatomy.tissue, _drawn_surroundings(anatomy, random))
    scanned = np.zeros(SHAPE, bool)
    if anatomy.t1 is not None:
        scanned = anatomy.hull_distance < 1
        if random.rand() < 0.75:
            scanned |= anatomy.scanned_head
            tissue[(anatomy.hull_distance < 26) & (np.arange(SHAPE[2]) > BRAIN_CENTRE[2] - 15)] = Tissue.AIR
        tissue = np.where(scanned, real_head(anatomy).tissue, tissue)
    healthy = tissue.copy()
    if random.rand() < disease:
        _shrink(tissue, anatomy, random)
    for _ in range(random.randint(1, 4) if random.rand() < disease / 2 else 0):
        add_lesion(tissue, random)

    levels = T1_LEVELS * np.exp(random.normal(0, 0.05, len(T1_LEVELS)))
    texture = smooth_noise(random, SHAPE, 2.5) * np.where(is_brain(tissue), np.float32(0.03), np.float32(0.18))
    t1 = blur(levels.astype(np.float32)[tissue] * (1 + texture), random.uniform(0.4, 0.8)).clip(0, 255).astype(np.uint8)
    return Head(tissue, t1 if anatomy.t1 is None else np.where(scanned & (tissue == healthy), anatomy.t1, t1))
