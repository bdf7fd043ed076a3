"""Training slices from a user's aligned head volumes."""

from collections import deque
from pathlib import Path

import numpy as np

from monai_hrnet.alignment.head_scan import HeadScan, prepare_head
from monai_hrnet.errors import InputError
from monai_hrnet.geometry.filters import blur
from monai_hrnet.geometry.grid import Grid, translation
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.intensity.normalise import display_window
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.simulation.cases import ACTIVITY_GRID, HEAD_GRID
from monai_hrnet.simulation.slices import Scans
from monai_hrnet.training.simulated_slices import SlicesOfScans


class VolumeSlices(SlicesOfScans):
    """Only `pool` pairs are in memory at a time, however many the folder has."""

    def __init__(
        self, folder: Path | str, size: int, samples_per_epoch: int, seed: int = 0, orientation: str | None = None
    ) -> None:
        self.pairs, self.orientation = list_pairs(folder), orientation
        super().__init__(size, samples_per_epoch, seed, pool=min(24, len(self.pairs)))
        self.waiting: deque[int] = deque()

    def new_scans(self, random: np.random.RandomState) -> Scans:
        if not self.waiting:
            self.waiting.extend(random.permutation(len(self.pairs)))
        fixed, moving = (read_image(path, self.orientation) for path in self.pairs[self.waiting.pop()])
        mri, pet = prepare_head(fixed, False), prepare_head(moving, True)

        def centred(scan: HeadScan, grid: Grid) -> np.ndarray:
            values = scan.canvas.channels[0]
            return (
                Resampler(PointMapping(translation(mri.centre)), scan.canvas.grid, grid)(values)[0]
                / display_window(values, 95)[1]
            )

        activity = centred(pet, ACTIVITY_GRID)
        if not (activity > 0.15).any():
            raise InputError(f"{moving.name} doesn't overlap {fixed.name}, so they are not an aligned pair.")
        return Scans(centred(mri, HEAD_GRID), activity, (blur(activity > 0.15, 2) > 0.3).astype(np.float32))
