"""Aligned patches of simulated PET and MRI, in grey levels, for training fusion."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps

from monai_hrnet.geometry.flows import pixel_grid
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE, Misalignment
from monai_hrnet.intensity.normalise import luminance
from monai_hrnet.simulation.slices import draw_slice_pair
from monai_hrnet.training.simulated_slices import SimulatedSlices
from monai_hrnet.training.stream import Sample

_COLOUR_MAPS = ("jet", "nipy_spectral", "hot", "turbo", "gnuplot2", "CMRmap", "inferno")
_PATCHES_PER_SLICE = 4


class FusionPatches(SimulatedSlices):
    """Two thirds of the PETs are colour-mapped and then made grey by brightness, as fusion's benchmarks do."""

    def __init__(
        self, subjects: Sequence[str | Path], patch: int, samples_per_epoch: int, seed: int = 0, pool: int = 12
    ) -> None:
        super().__init__(subjects, PROTOCOL_SIZE, samples_per_epoch, seed, pool)
        self.patch = patch
        self.recent: list[np.ndarray] = []

    def _draw_pair(self, random: np.random.RandomState) -> np.ndarray:
        grid = pixel_grid((self.size, self.size))
        mri, pet = draw_slice_pair(self.pick_scans(random), Misalignment(0 * grid, grid), random)["image"].numpy()
        # Most of a real picture is air, which holds a few levels of noise or none.
        air = random.rayleigh(random.uniform(0, 0.02), mri.shape) * (random.rand() < 0.5)
        mri = np.maximum((mri - random.uniform(0, 0.15)) * random.uniform(0.6, 1.6), air).clip(0, 1)
        pet = ((pet - random.uniform(0.02, 0.2)) * random.uniform(0.8, 1.3)).clip(0, 1)
        if random.rand() < 2 / 3:
            pet = luminance(colormaps[random.choice(_COLOUR_MAPS)](pet)[..., :3]) * np.minimum(20 * pet, 1)
        return (np.rint(255 * np.stack([mri, pet])) / 255).astype(np.float32)

    def draw(self, random: np.random.RandomState) -> Sample:
        if not self.recent or random.rand() < 1 / _PATCHES_PER_SLICE:
            self.recent = [self._draw_pair(random), *self.recent[:63]]
        row, column = random.randint(0, self.size - self.patch + 1, 2)
        pair = self.recent[random.randint(len(self.recent))]
        return {"image": torch.from_numpy(pair[:, row : row + self.patch, column : column + self.patch].copy())}
