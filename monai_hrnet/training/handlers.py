"""What a trainer does after each epoch. Each adds to, or reads, the trainer's `history`."""

from pathlib import Path
from typing import Any

from ignite.engine import Events
from tqdm import tqdm

from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import measure, single_pass_method, summarise
from monai_hrnet.io.tables import write_table
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.processes import is_first_process
from monai_hrnet.report.figures import save_curves


class EpochValidation:
    """Adds the single pass's EPE on a folder of aligned pictures to the history, if there is such a folder."""

    def __init__(self, network: HRNet, folder: Path | str | None, content: str, most: int = 24) -> None:
        self.network, self.method = network, single_pass_method(network, content == "pet")
        self.cases = ProtocolCases(folder, content, most=most) if folder and Path(folder).is_dir() else None

    def attach(self, trainer: Any) -> None:
        if self.cases and is_first_process():
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self)

    def __call__(self, trainer: Any) -> None:
        self.network.eval()
        error = summarise([measure(case, self.method(case)) for case in self.cases or ()])["EPE"]
        trainer.history[-1]["validation_EPE"] = error
        tqdm.write(f"Epoch {trainer.state.epoch}: validation EPE {error:.2f} px")


class CurveWriter:
    """Keeps `training.csv` and `training.png` up to date in `folder`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    def attach(self, trainer: Any) -> None:
        if is_first_process():
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self)

    def __call__(self, trainer: Any) -> None:
        write_table(self.folder / "training.csv", list(trainer.history[-1]), trainer.history)
        save_curves(self.folder / "training.png", trainer.history)
