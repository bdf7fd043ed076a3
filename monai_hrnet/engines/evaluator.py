"""Evaluation on MONAI's engine."""

from typing import Any

from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import Evaluator
from torch.utils.data import DataLoader

from monai_hrnet.evaluation.cases import Case, ProtocolCases
from monai_hrnet.evaluation.measure import Measurements, Method, Row, summarise
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.processes import is_first_process


def one_by_one(dataset: Any) -> DataLoader:
    return DataLoader(dataset, batch_size=None, collate_fn=lambda item: item)


class RegistrationEvaluator(Evaluator):
    """Runs `method` on each case. Afterwards `rows` has a row for each, and `state.metrics` their summary.

    With a `fuser`, `fusion_rows` has the fusion's scores without registration, with it, and with true alignment.
    """

    def __init__(self, cases: ProtocolCases, method: Method, fuser: Fuser | None = None, progress: bool = True) -> None:
        super().__init__("cpu", one_by_one(cases), decollate=False)
        self.measured = Measurements(method, fuser)
        self.rows, self.fusion_rows = self.measured.rows, self.measured.fusion_rows
        self.add_event_handler(Events.STARTED, lambda: self.rows.clear())
        self.add_event_handler(Events.STARTED, lambda: self.fusion_rows.clear())
        self.add_event_handler(Events.EPOCH_COMPLETED, lambda: self.state.metrics.update(summarise(self.rows)))
        if progress and is_first_process():
            ProgressBar(desc="Evaluating", disable=None).attach(self)

    def _iteration(self, engine: Engine, case: Case) -> Row:  # type: ignore[override]
        return self.measured.add(case)
