"""Aligns two images in memory with a given network, and judges the result. Nothing here touches a file."""

from monai_hrnet.alignment.pair import Alignment, align
from monai_hrnet.alignment.quality import Quality
from monai_hrnet.alignment.settings import AlignmentSettings

__all__ = ["Alignment", "AlignmentSettings", "Quality", "align"]
