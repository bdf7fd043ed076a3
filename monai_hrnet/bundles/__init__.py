"""Finding, loading, copying and upgrading bundles. The names here are the ones that configs use."""

from monai_hrnet.bundles.export import export_network
from monai_hrnet.bundles.metadata import task_weights
from monai_hrnet.bundles.networks import build_network, for_inference, read_architecture
from monai_hrnet.bundles.running import find_bundle

__all__ = ["build_network", "export_network", "find_bundle", "for_inference", "read_architecture", "task_weights"]
