"""The fusion scores as a MONAI metric."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.fusion.scores import SCORE_NAMES, score_slices
from monai_hrnet.metrics.averaged import AveragedMetric


class FusionScoreMetric(AveragedMetric):
    """`metric(fused, sources)`, for (batch, 1, h, w) and (batch, 2, h, w) in 0..255, gives one column for each name.

    Slices with a blank source are left out, and counted in `blank_slices`.
    """

    def __init__(self, names: Sequence[str] = SCORE_NAMES, reduction: str = "mean_batch") -> None:
        super().__init__(reduction)
        self.names = [check_choice("score", name, SCORE_NAMES) for name in names]

    def _compute_tensor(self, y_pred: Tensor, y: Any = None, **_: Any) -> Tensor:
        if y_pred.ndim != 4 or y_pred.shape[1] != 1 or y.shape[1] != 2:
            raise InputError(
                f"Shapes must be (batch, 1, h, w) and (batch, 2, h, w), not {tuple(y_pred.shape)} and {tuple(y.shape)}."
            )
        stacks = (x.float().round().clamp(0, 255).byte().cpu().numpy() for x in (y_pred[:, 0], y[:, 0], y[:, 1]))
        return torch.tensor(
            [[scores[name] if scores else torch.nan for name in self.names] for scores in score_slices(*stacks)]
        )

    @property
    def blank_slices(self) -> int:
        return int(self.get_buffer()[:, 0].isnan().sum()) if len(self) else 0
