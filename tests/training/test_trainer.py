import pytest
import torch
from torch import nn

from monai_hrnet import InputError
from monai_hrnet.engines.trainer import ResumableTrainer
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
