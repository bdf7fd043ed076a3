"""A resumable trainer, for one process or many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from ignite.engine import Engine, Events
from ignite.handlers import Checkpoint, ProgressBar
from monai.engines import Trainer
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.processes import is_first_process, join_processes
from monai_hrnet.training.stream import SampleStream


@dataclass
class _Rows:
    """A list, in the form that a checkpoint takes."""

    rows: list[dict[str, float]]

    def state_dict(self) -> list[dict[str, float]]:
        return self.rows

    def load_state_dict(self, rows: Sequence[dict[str, float]]) -> None:
        self.rows[:] = rows


class ResumableTrainer(Trainer):
    """Minimises `objective(batch, progress)`, saves a checkpoint after each epoch, and resumes from one that it finds.

    The learning rate warms up, holds, and falls linearly to zero over the last `decay_share` of the run. A step whose
    gradient is not finite is skipped, and counted in `history`, which has a row for each epoch. Handlers add to it.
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
        warm_up_steps: int = 60,
    ) -> None:
        device = join_processes(torch.device(device))
        if num_workers:
            dataset.shared_epoch.share_memory_()
        # Workers stay, or else each would read the data again in each epoch.
        loader = DataLoader(dataset, batch_size, num_workers=num_workers, persistent_workers=num_workers > 0)
        super().__init__(device=device, max_epochs=max_epochs, data_loader=loader, decollate=False)
        self.model = self.objective = objective.to(device)
        if dist.is_initialized():
            self.model = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True)
        self.optimizer, self.dataset, self.checkpoint = optimizer, dataset, Path(checkpoint)
        self.decay_share, self.max_gradient_norm = decay_share, max_gradient_norm
        self.steps = max_epochs * len(loader)
        self.warm_up_steps = min(warm_up_steps, self.steps / 4)
        self.peak_rates = [group["lr"] for group in optimizer.param_groups]
        self.history: list[dict[str, float]] = []
        self.losses: list[float] = []
        self.saved: dict[str, Any] = {"objective": objective, "optimizer": optimizer, "history": _Rows(self.history)}
        self.add_event_handler(Events.EPOCH_COMPLETED, self._record)
        for handler in train_handlers:
            handler.attach(self)
        if is_first_process():
            self.add_event_handler(Events.EPOCH_COMPLETED, Checkpoint(self.saved, self._save))
            ProgressBar(persist=True, mininterval=1).attach(self, output_transform=lambda output: output)

    def _rate_factor(self, done: int) -> float:
        return min(1, (done + 1) / max(self.warm_up_steps, 1), (1 - done / self.steps) / max(self.decay_share, 1e-9))

    def run(self) -> None:  # type: ignore[override]
        if self.checkpoint.exists():
            self._resume()
        if self.state.epoch >= (self.state.max_epochs or 0):
            return
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["initial_lr"] = peak
        done = self.state.iteration
        self.schedule = LambdaLR(self.optimizer, lambda step: self._rate_factor(done + step))
        # Tiny gradients would otherwise take the processor's slow path.
        torch.set_flush_denormal(True)
        try:
            super().run()
        finally:
            torch.set_flush_denormal(False)

    def _resume(self) -> None:
        try:
            Checkpoint.load_objects(self.saved, torch.load(self.checkpoint, self.state.device, weights_only=True))
        except RuntimeError:
            raise UsageError(f"{self.checkpoint} is from another architecture; train into a new folder.") from None
        self.state.epoch = self.dataset.epoch = len(self.history)
        self.state.iteration = self.state.epoch * (self.state.epoch_length or 0)

    def _record(self) -> None:
        losses, self.losses = self.losses, []
        if not losses:
            raise InputError(f"No step of epoch {self.state.epoch} had a finite gradient; check the data and the rate.")
        skipped = (self.state.epoch_length or 0) - len(losses)
        self.history.append({"epoch": self.state.epoch, "loss": sum(losses) / len(losses), "skipped_steps": skipped})
        self.dataset.epoch = self.state.epoch

    def _save(self, checkpoint: Mapping[str, Any], *_: Any) -> None:
        with atomic_file(self.checkpoint) as path:
            torch.save(checkpoint, path)

    def _iteration(self, engine: Engine, batchdata: dict[str, Tensor]) -> dict[str, float]:
        self.model.train()
        self.optimizer.zero_grad()
        statistics = [buffer.clone() for buffer in self.objective.buffers()]
        batch = {key: value.to(self.state.device) for key, value in batchdata.items()}
        loss = self.model(batch, (self.state.iteration - 1) / self.steps)
        loss.backward()
        if nn.utils.clip_grad_norm_(self.objective.parameters(), self.max_gradient_norm).isfinite():
            self.losses.append(loss.item())
        else:
            # The batch has spoilt the norms' running statistics too.
            for buffer, before in zip(self.objective.buffers(), statistics, strict=True):
                buffer.copy_(before)
            self.optimizer.zero_grad()
        self.optimizer.step()
        self.schedule.step()
        return {"loss": loss.item()}
