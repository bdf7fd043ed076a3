"""Simulated PET-MRI slices for training."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from monai_hrnet.data.stream import MOTIONS, Sample, SampleStream
from monai_hrnet.geometry.misalignment import draw_misalignment
from monai_hrnet.simulation.anatomy import load_anatomy
from monai_hrnet.simulation.fields import pick
from monai_hrnet.simulation.head import Head, draw_head
from monai_hrnet.simulation.slices import Scans, draw_scans, draw_slice_pair

_MOTION_SHARES = {"hybrid": 0.32, "wide": 0.2, "near": 0.33, "settled": 0.15}
_SLICES_PER_SCAN = 200
_SCANS_PER_HEAD = 8


class SimulatedSlices(SampleStream):
    """Slices from a slowly changing pool of simulated scans; a whole scan is too slow to make for each slice.

    Args:
        subjects: folders with FreeSurfer's `aseg.mgz`, and `T1.mgz` where there is one.
        pool: how many scans are kept, at 55 MB each.
    """

    def __init__(self, subjects: Sequence[str | Path], size: int, samples_per_epoch: int, seed: int = 0, pool: int = 24) -> None:
        super().__init__(samples_per_epoch, seed)
        self.size, self.pool = size, pool
        self.anatomies = [load_anatomy(folder) for folder in subjects]
        self.heads: deque[Head] = deque(maxlen=max(1, pool // 2))
        self.scans: deque[Scans] = deque(maxlen=pool)

    def _add_scan(self, random: np.random.RandomState) -> None:
        if len(self.heads) != self.heads.maxlen or random.rand() < 1 / _SCANS_PER_HEAD:
            shares = np.array([1.0 if anatomy.t1 is None else 2.0 for anatomy in self.anatomies])
            self.heads.append(draw_head(self.anatomies[random.choice(len(shares), p=shares / shares.sum())], random))
        self.scans.append(draw_scans(self.heads[random.randint(len(self.heads))], random))

    def draw(self, random: np.random.RandomState) -> Sample:
        if len(self.scans) < self.pool or random.rand() < 1 / _SLICES_PER_SCAN:
            self._add_scan(random)
        misalignment = draw_misalignment(random, MOTIONS[pick(random, _MOTION_SHARES)], (self.size, self.size))
        out_of_plane = random.choice([0, 0.3, 1], p=[0.6, 0.28, 0.12])
        return draw_slice_pair(self.scans[random.randint(len(self.scans))], misalignment, random, out_of_plane)
