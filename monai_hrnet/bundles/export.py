"""Exports a bundle's network for use without this package."""

from pathlib import Path

import torch

from monai_hrnet.bundles.metadata import task_weights
from monai_hrnet.bundles.networks import build_network, read_architecture
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.ownership import check_folder

_FILES = ("model.pt2", "model.onnx")


def export_network(
    bundle_root: Path | str, folder: Path | str, size: int, task: str | None = None, overwrite: bool = False
) -> None:
    """Writes `model.pt2` (torch.export) and `model.onnx`, from one square `image` of side `size` to `pred`."""
    from onnxscript.optimizer import fold_constants, remove_unused_nodes

    check_folder(Path(folder), _FILES, [], overwrite)
    architecture = read_architecture(bundle_root)
    network = build_network(architecture, task_weights(bundle_root, task)).eval()
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    program = torch.export.export(network, (torch.rand(1, 2 * architecture.get("in_channels", 1), size, size),))
    # The full optimiser takes a minute, for rewrites that ONNX Runtime makes as it loads.
    onnx = torch.onnx.export(program, input_names=["image"], output_names=["pred"], optimize=False, verbose=False)
    assert onnx is not None
    fold_constants(onnx.model)
    remove_unused_nodes(onnx.model)
    with atomic_folder(Path(folder), last=_FILES[0]) as partial:
        torch.export.save(program, partial / _FILES[0])
        onnx.save(partial / _FILES[1], external_data=False)
