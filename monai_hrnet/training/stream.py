"""An endless source of random training samples, cut into epochs."""

from collections.abc import Iterator

import numpy as np
import torch.distributed
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from monai_hrnet.geometry.misalignment import PROTOCOLS, Protocol

Sample = dict[str, Tensor]

# Later passes and later rounds start nearly aligned, so training must too.
MOTIONS = {
    **PROTOCOLS,
    "near": Protocol(2.5, 4, 0.03, 3),
    "settled": Protocol(2, 4, 0.005, 0.2),
}


class SampleStream(IterableDataset):
    """Each epoch has its own seed in each process, so a resumed run sees new samples."""

    def __init__(self, samples_per_epoch: int, seed: int) -> None:
        self.samples_per_epoch, self.seed = samples_per_epoch, seed
        self.shared_epoch = torch.zeros((), dtype=torch.long)

    @property
    def epoch(self) -> int:
        """It is kept in a tensor, which a loader's workers can share."""
        return int(self.shared_epoch)

    @epoch.setter
    def epoch(self, number: int) -> None:
        self.shared_epoch.fill_(number)

    def draw(self, random: np.random.RandomState) -> Sample:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.samples_per_epoch

    def __iter__(self) -> Iterator[Sample]:
        rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
        worker = get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        random = np.random.RandomState([self.seed, self.epoch, rank, number])
        return (self.draw(random) for _ in range(number, self.samples_per_epoch, workers))
