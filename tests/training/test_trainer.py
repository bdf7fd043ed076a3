import pytest
import torch
from torch import nn

from monai_hrnet import InputError
from monai_hrnet.engines.trainer import ResumableTrainer
from monai_hrnet.training import PhotographPairs
from monai_hrnet.training.stream import SampleStream


class Numbers(SampleStream):
    def __init__(self, values):
        super().__init__(len(values), seed=0)
        self.values = iter(values)

    def draw(self, random):
        return {"x": torch.tensor([next(self.values)])}


class Objective(nn.Sequential):
    def forward(self, batch, progress):
        return super().forward(batch["x"]).sub(1).square().mean()


def train(values, tmp_path):
    objective = Objective(nn.BatchNorm1d(1), nn.Linear(1, 1))
    optimizer = torch.optim.Adam(objective.parameters())
    trainer = ResumableTrainer(objective, optimizer, Numbers(values), 2, 1, tmp_path / "checkpoint.pt")
    trainer.run()
    return trainer


def test_a_step_that_is_not_finite_is_counted_and_spoils_nothing(tmp_path):
    trainer = train([1.0, 2.0, torch.nan, 4.0, 5.0, 6.0], tmp_path)
    assert trainer.history[0]["skipped_steps"] == 1
    assert torch.isfinite(torch.tensor(trainer.history[0]["loss"]))
    assert all(value.isfinite().all() for value in trainer.objective.state_dict().values())


def test_an_epoch_with_no_finite_step_is_an_error(tmp_path):
    with pytest.raises(InputError, match="finite"):
        train([torch.nan] * 4, tmp_path)


class Recorder(nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, batch, progress):
        self.seen.append(batch["image"].sum().item())
        return self.weight.sum()


def test_workers_draw_new_samples_in_each_epoch(slice_folder, tmp_path):
    objective, pairs = Recorder(), PhotographPairs({str(slice_folder): 1}, 64, 1, samples_per_epoch=2)
    optimizer = torch.optim.SGD(objective.parameters())
    ResumableTrainer(objective, optimizer, pairs, 1, 3, tmp_path / "checkpoint.pt", num_workers=2).run()
    assert len(set(objective.seen)) == 6
