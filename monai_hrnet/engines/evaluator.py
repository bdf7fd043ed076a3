"""Evaluation on MONAI's engine."""

from typing import Any

import ignite.distributed as idist
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import Evaluator
from torch.utils.data import DataLoader

from monai_hrnet.evaluation.cases import Case, ProtocolCases
from monai_hrnet.evaluation.measure import Method, Row, measure, measure_fusion, summarise, warped
from monai_hrnet.fusion.fuser import Fuser


def one_by_one(dataset: Any) -> DataLoader:
    return DataLoader(dataset, batch_size=None, collate_fn=lambda item: item)


class RegistrationEvaluator(Evaluator):
    """Runs `method` on each case. Afterwards `rows` has a row for each, and `state.metrics` their summary.

    With a `fuser`, `fusion_rows` has the fusion's scores without registration, with it, and with true alignment.
    """

    def __init__(self, cases: ProtocolCases, method: Method, fuser: Fuser | None = None, progress: bool = True) -> None:
        super().__init__("cpu", one_by_one(cases), decollate=False)
        self.cases, self.method, self.fuser = cases, method, fuser
        self.rows: list[Row] = []
        self.fusion_rows: list[Row] = []
        self.add_event_handler(Events.STARTED, self._clear)
        self.add_event_handler(Events.EPOCH_COMPLETED, lambda: self.state.metrics.update(summarise(self.rows)))
        if progress and idist.get_rank() == 0:
            ProgressBar(desc="Evaluating", disable=None).attach(self)

    def _clear(self) -> None:
        self.rows, self.fusion_rows = [], []

    def _iteration(self, engine: Engine, case: Case) -> Row:  # type: ignore[override]
        outcome = self.method(case)
        self.rows.append(measure(case, outcome))
        if self.fuser:
            pets = {
                "unregistered": case.moving,
                "HRNet": warped(case.moving, outcome.flow),
                "true alignment": case.aligned,
            }
            self.fusion_rows += measure_fusion(case, pets, self.fuser)
        return self.rows[-1]
