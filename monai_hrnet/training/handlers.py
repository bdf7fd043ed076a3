"""What a trainer does after each epoch."""

from pathlib import Path

import ignite.distributed as idist
from ignite.engine import Events
from tqdm import tqdm

from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.bundles.models import Model
from monai_hrnet.engines.evaluator import RegistrationEvaluator
from monai_hrnet.engines.trainer import ResumableTrainer
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import hrnet_method
from monai_hrnet.io.tables import write_table
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.report.figures import save_curves


class EpochValidation:
    """Adds the single pass's EPE on a folder of aligned pictures to the history, if there is such a folder."""

    def __init__(self, network: HRNet, folder: Path | str | None, content: str, most: int = 24) -> None:
        self.network, self.evaluator = network, None
        if folder and Path(folder).is_dir():
            method = hrnet_method(
                Model(network, "validation", AlignmentSettings(content, False, {})), "hybrid", single_pass=True
            )
            self.evaluator = RegistrationEvaluator(ProtocolCases(folder, content, most=most), method, progress=False)

    def attach(self, trainer: ResumableTrainer) -> None:
        if self.evaluator and idist.get_rank() == 0:
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self)

    def __call__(self, trainer: ResumableTrainer) -> None:
        assert self.evaluator
        self.network.eval()
        self.evaluator.run(trainer.state.epoch)
        trainer.history[-1]["validation_EPE"] = error = self.evaluator.state.metrics["EPE"]
        tqdm.write(f"Epoch {trainer.state.epoch}: validation EPE {error:.2f} px")


class CurveWriter:
    """Keeps `training.csv` and `training.png` up to date in `folder`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    def attach(self, trainer: ResumableTrainer) -> None:
        if idist.get_rank() == 0:
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self)

    def __call__(self, trainer: ResumableTrainer) -> None:
        write_table(self.folder / "training.csv", list(trainer.history[-1]), trainer.history)
        save_curves(self.folder / "training.png", trainer.history)
