"""What our metrics share."""

from typing import Any

from monai.metrics import CumulativeIterationMetric
from monai.metrics.utils import do_metric_reduction


class AveragedMetric(CumulativeIterationMetric):
    """Keeps one row of values for each item. NaN marks an item that is left out."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def aggregate(self, reduction: str | None = None) -> Any:
        return do_metric_reduction(self.get_buffer(), reduction or self.reduction)[0]
