"""Simulated PET-MRI slices for training."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from monai_hrnet.geometry.misalignment import draw_misalignment
from monai_hrnet.simulation.anatomy import Anatomy, load_anatomy
from monai_hrnet.simulation.fields import pick
from monai_hrnet.simulation.head import Head, draw_head
from monai_hrnet.simulation.slices import Scans, draw_scans, draw_slice_pair
from monai_hrnet.training.stream import MOTIONS, Sample, SampleStream

_MOTION_SHARES = {"hybrid": 0.36, "wide": 0.2, "near": 0.3, "settled": 0.14}
_ECHO_DELAY = 200
_SLICES_PER_SCAN = 300
_SCANS_PER_HEAD = 5
_REAL_T1_WEIGHT = 3.5  # few subjects have one, and only they show real texture


def _mirrored(sample: Sample, axis: int) -> Sample:
    """Flipped along `axis`, and transposed."""
    flipped = {key: value.flip(axis + 1) for key, value in sample.items()}
    flipped["flow"][axis] *= -1
    flipped["flow"] = flipped["flow"].flip(0)
    return {key: value.mT.contiguous() for key, value in flipped.items()}


class SlicesOfScans(SampleStream):
    """Slices from a slowly changing `pool` of scans, at 55 MB each; a whole scan is too slow to make for each slice."""

    def __init__(self, size: int, samples_per_epoch: int, seed: int, pool: int) -> None:
        super().__init__(samples_per_epoch, seed)
        self.size = size
        self.scans: deque[Scans] = deque(maxlen=pool)
        self.shown: deque[Sample] = deque(maxlen=4 * _ECHO_DELAY)

    def new_scans(self, random: np.random.RandomState) -> Scans:
        raise NotImplementedError

    def pick_scans(self, random: np.random.RandomState) -> Scans:
        if len(self.scans) != self.scans.maxlen or random.rand() < 1 / _SLICES_PER_SCAN:
            self.scans.append(self.new_scans(random))
        return self.scans[random.randint(len(self.scans))]

    def draw(self, random: np.random.RandomState) -> Sample:
        # Drawing takes a third of a training step, so each pair is shown again some batches later, mirrored.
        if len(self.shown) >= _ECHO_DELAY and random.rand() < 0.5:
            return _mirrored(self.shown.popleft(), random.randint(2))
        scans = self.pick_scans(random)
        misalignment = draw_misalignment(random, MOTIONS[pick(random, _MOTION_SHARES)], (self.size, self.size))
        out_of_plane = random.choice([0, 0.3, 1], p=[0.6, 0.28, 0.12])
        self.shown.append(draw_slice_pair(scans, misalignment, random, out_of_plane))
        return self.shown[-1]


class SimulatedSlices(SlicesOfScans):
    """`subjects` are whole-head label maps, or folders with FreeSurfer's `aseg.mgz` and perhaps `T1.mgz`."""

    def __init__(
        self,
        subjects: Sequence[str | Path],
        size: int,
        samples_per_epoch: int,
        seed: int = 0,
        pool: int = 24,
        thinned_share: float = 0.0,
    ) -> None:
        super().__init__(size, samples_per_epoch, seed, pool)
        self.subjects, self.thinned_share = subjects, thinned_share
        self.heads: deque[Head] = deque(maxlen=max(1, pool // 2))

    @cached_property
    def anatomies(self) -> list[Anatomy]:
        return [load_anatomy(subject) for subject in self.subjects]

    def new_scans(self, random: np.random.RandomState) -> Scans:
        if len(self.heads) != self.heads.maxlen or random.rand() < 1 / _SCANS_PER_HEAD:
            shares = np.array([1.0 if anatomy.t1 is None else _REAL_T1_WEIGHT for anatomy in self.anatomies])
            self.heads.append(draw_head(self.anatomies[random.choice(len(shares), p=shares / shares.sum())], random))
        return draw_scans(self.heads[random.randint(len(self.heads))], random, self.thinned_share)
