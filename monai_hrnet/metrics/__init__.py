"""Cumulative MONAI metrics for registration and fusion."""

from monai_hrnet.metrics.fusion import FusionScoreMetric
from monai_hrnet.metrics.registration import (
    CrossCorrelationMetric,
    EndPointErrorMetric,
    FoldingMetric,
    WarpedErrorMetric,
)

__all__ = ["CrossCorrelationMetric", "EndPointErrorMetric", "FoldingMetric", "FusionScoreMetric", "WarpedErrorMetric"]
