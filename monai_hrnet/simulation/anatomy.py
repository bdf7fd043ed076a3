"""A label map, of a brain or of a whole head, as tissues on a standard 1 mm grid."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.filters import shrink
from monai_hrnet.geometry.grid import translation
from monai_hrnet.geometry.resample import read_grid

SHAPE = (192, 248, 232)  # RAS
BRAIN_CENTRE = np.array([96, 116, 140])
T1_WHITE = 110  # FreeSurfer's level for white matter


class Tissue(IntEnum):
    """Brain tissue runs from WHITE to BRAINSTEM."""

    AIR = 0
    WHITE = 1
    CORTEX = 2
    CEREBELLUM = 3
    THALAMUS = 4
    STRIATUM = 5
    PALLIDUM = 6
    LIMBIC = 7
    BRAINSTEM = 8
    VENTRICLE = 9
    CSF = 10
    LESION = 11
    BONE = 12
    MUSCLE = 13
    FAT = 14
    EYE = 15
    MARROW = 16
    MUCOSA = 17
    VESSEL = 18
    SKIN = 19
    WHITE_LESION = 20


# FreeSurfer's numbers, and from 500 those of SynthSeg's whole heads.
_LABELS = {
    Tissue.WHITE: [2, 41, 7, 46, 77, 78, 79, 80, 85, *range(251, 256), *range(3000, 5003)],
    Tissue.CORTEX: [3, 42, *range(1000, 3000), *range(11100, 12200)],
    Tissue.CEREBELLUM: [8, 47],
    Tissue.THALAMUS: [9, 10, 48, 49],
    Tissue.STRIATUM: [11, 12, 26, 50, 51, 58],
    Tissue.PALLIDUM: [13, 52],
    Tissue.LIMBIC: [17, 18, 53, 54],
    Tissue.BRAINSTEM: [16, 28, 60, 512],
    Tissue.VENTRICLE: [4, 5, 14, 15, 31, 43, 44, 63, 72, 136, 137, 163, 164],
    Tissue.CSF: [24, 30, 62],
    Tissue.BONE: [515],
    Tissue.MUSCLE: [507, 508, 530],
    Tissue.EYE: [506],
    Tissue.MARROW: [516],
    Tissue.MUCOSA: [509],
    Tissue.VESSEL: [502, 514],
    Tissue.SKIN: [511],
    Tissue.WHITE_LESION: [25, 57],
}


def is_brain(tissue: np.ndarray) -> np.ndarray:
    return (tissue >= Tissue.WHITE.value) & (tissue <= Tissue.BRAINSTEM.value)


def tissues_from_labels(labels: np.ndarray) -> np.ndarray:
    table = np.zeros(2**16, np.uint8)
    for tissue, numbers in _LABELS.items():
        table[numbers] = tissue
    tissues = table[labels.astype(np.uint16)]
    if not (tissues == Tissue.CORTEX).any():
        raise InputError("The label map has no cortex in FreeSurfer's numbering (3 and 42).")
    return tissues


def _distance_to(mask: np.ndarray) -> np.ndarray:
    """In mm, from a half-resolution mask, at full resolution."""
    distance = 2 * (ndimage.distance_transform_edt(~mask) - ndimage.distance_transform_edt(mask))
    distance = ndimage.gaussian_filter(distance.astype(np.float32), 0.7)
    for axis in range(3):
        distance = ndimage.uniform_filter1d(distance.repeat(2, axis), 3, axis)
    return distance


@dataclass(frozen=True)
class Anatomy:
    """One subject's brain on the standard grid, and the real T1 where there is one."""

    tissue: np.ndarray
    t1: np.ndarray | None = None

    @cached_property
    def has_skull(self) -> bool:
        return bool((self.tissue == Tissue.BONE).any())

    @cached_property
    def hull_distance(self) -> np.ndarray:
        """Millimetres outside the brain with its sulci closed."""
        brain = shrink((self.tissue > 0).astype(np.float32)) > 0.4
        grown = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~brain) < 8)
        return _distance_to(ndimage.distance_transform_edt(grown) > 7.5)

    @cached_property
    def scanned_head(self) -> np.ndarray:
        """Where the real T1 shows a head."""
        assert self.t1 is not None
        solid = ndimage.binary_closing(shrink(self.t1.astype(np.float32)) > 25, iterations=3)
        solid |= self.hull_distance[::2, ::2, ::2] < 10
        return _distance_to(ndimage.binary_fill_holes(solid)) < 0


def load_anatomy(source: Path | str) -> Anatomy:
    """From a 1 mm label map, or from a folder with FreeSurfer's `aseg.mgz` and perhaps `T1.mgz`."""

    def read(path: Path) -> np.ndarray:
        return np.asanyarray(nib.as_closest_canonical(nib.load(path)).dataobj)

    source = Path(source)
    tissue = tissues_from_labels(read(source / "aseg.mgz" if source.is_dir() else source))
    in_skull = (tissue > 0) & (tissue <= Tissue.CSF.value)
    corner = np.round(np.argwhere(in_skull).mean(0)).astype(int) - BRAIN_CENTRE

    def centred(volume: np.ndarray) -> np.ndarray:
        return read_grid(volume.astype(np.uint8), translation(corner), SHAPE, nearest=True)[0].copy(order="C")

    return Anatomy(centred(tissue), centred(read(source / "T1.mgz")) if (source / "T1.mgz").exists() else None)
