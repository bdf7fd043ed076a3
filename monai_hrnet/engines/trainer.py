"""A resumable trainer, for one process or many."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ignite.distributed as idist
import torch
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from ignite.metrics import RunningAverage
from monai.engines import Trainer
from torch import Tensor, nn
from torch.utils.data import DataLoader

from monai_hrnet.errors import UsageError
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.processes import join_processes
from monai_hrnet.training.stream import SampleStream

_WARM_UP_STEPS = 60


class ResumableTrainer(Trainer):
    """Minimises `objective(batch, progress)`, saves a checkpoint after each epoch, and resumes from one that it finds.

    The learning rate warms up, holds, and falls linearly to zero over the last `decay_share` of the run.
    `history` has one row of figures for each epoch, which handlers may add to.
    """

    def __init__(
        self,
        objective: nn.Module,
        optimizer: torch.optim.Optimizer,
        dataset: SampleStream,
        batch_size: int,
        max_epochs: int,
        checkpoint: Path | str,
        device: torch.device | str = "cpu",
        decay_share: float = 0.6,
        max_gradient_norm: float = 10.0,
        num_workers: int = 0,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        device = join_processes(torch.device(device))
        loader = DataLoader(dataset, batch_size, num_workers=num_workers)
        super().__init__(device=device, max_epochs=max_epochs, data_loader=loader, decollate=False)
        self.objective = objective.to(device)
        distributed = idist.get_world_size() > 1
        self.model = idist.auto_model(objective, find_unused_parameters=True) if distributed else objective
        self.optimizer, self.dataset, self.checkpoint = optimizer, dataset, Path(checkpoint)
        self.decay_share, self.max_gradient_norm = decay_share, max_gradient_norm
        self.peak_rates = [group["lr"] for group in optimizer.param_groups]
        self.history: list[dict[str, float]] = []

        RunningAverage(output_transform=lambda output: output["loss"]).attach(self, "loss")
        self.add_event_handler(Events.EPOCH_COMPLETED, self._record)
        for handler in train_handlers:
            handler.attach(self)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._save)
        if idist.get_rank() == 0:
            ProgressBar(persist=True, mininterval=1).attach(self, ["loss"])

    def run(self) -> None:  # type: ignore[override]
        if self.checkpoint.exists():
            self._resume()
        if self.state.epoch < (self.state.max_epochs or 0):
            # Tiny gradients would otherwise take the processor's slow path.
            torch.set_flush_denormal(True)
            try:
                super().run()
            finally:
                torch.set_flush_denormal(False)

    def _resume(self) -> None:
        saved = torch.load(self.checkpoint, map_location=self.state.device, weights_only=True)
        try:
            self.objective.load_state_dict(saved["objective"])
        except RuntimeError:
            raise UsageError(f"{self.checkpoint} is from another architecture; train into a new folder.") from None
        self.optimizer.load_state_dict(saved["optimizer"])
        self.history = saved["history"]
        self.state.epoch = self.dataset.epoch = len(self.history)
        self.state.iteration = self.state.epoch * (self.state.epoch_length or 0)

    def _record(self) -> None:
        self.history.append({"epoch": self.state.epoch, "loss": float(self.state.metrics["loss"])})
        self.dataset.epoch = self.state.epoch

    def _save(self) -> None:
        if idist.get_rank() == 0:
            saved = {"objective": self.objective.state_dict(), "optimizer": self.optimizer.state_dict()}
            with atomic_file(self.checkpoint) as path:
                torch.save(saved | {"history": self.history}, path)

    def _iteration(self, engine: Engine, batchdata: dict[str, Tensor]) -> dict[str, float]:
        step, steps = self.state.iteration, (self.state.max_epochs or 1) * (self.state.epoch_length or 1)
        progress = (step - 1) / steps
        factor = min(1, step / min(_WARM_UP_STEPS, steps / 4), (1 - progress) / max(self.decay_share, 1e-9))
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        self.model.train()
        self.optimizer.zero_grad()
        loss = self.model({key: value.to(self.state.device) for key, value in batchdata.items()}, progress)
        loss.backward()
        if nn.utils.clip_grad_norm_(self.objective.parameters(), self.max_gradient_norm).isfinite():
            self.optimizer.step()
        return {"loss": loss.item()}
