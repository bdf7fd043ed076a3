"""CDDFuse (Zhao et al., CVPR 2023): fusion by correlation-driven feature decomposition."""

from monai_hrnet.networks.cddfuse.blocks import AttentionTape
from monai_hrnet.networks.cddfuse.network import CDDFuse

__all__ = ["AttentionTape", "CDDFuse"]
