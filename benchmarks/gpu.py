"""Times and memory on a CUDA device: `python -m benchmarks.gpu`. It needs `mamba-ssm`, and 30 GB on the device."""

from functools import partial
from unittest import mock

import numpy as np
import torch

from benchmarks.common import show, timed
from monai_hrnet.networks.scan.cuda import scan_mamba
from monai_hrnet.networks.scan.portable import scan_portable
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from tests.networks.test_hrnet import configured


def paper_preset(scan) -> dict[str, float]:
    """A training step on the recipe's batch of eight pairs, and a pass on one pair."""
    config = configured("paper.yaml")
    objective, optimizer = config.get_parsed_content("train::objective").cuda(), config.get_parsed_content("optimizer")
    batch = {name: torch.rand(8, count, 256, 256).cuda() for name, count in (("image", 6), ("flow", 2), ("mask", 1))}

    def step() -> None:
        optimizer.zero_grad()
        objective(batch, 0.5).backward()
        optimizer.step()
        torch.cuda.synchronize()

    torch.cuda.reset_peak_memory_stats()
    with mock.patch("monai_hrnet.networks.scan.scan_mamba", scan):
        figures = {"step, s": timed(step, 3), "peak GB": torch.cuda.max_memory_allocated() / 1e9}
        network = objective.network.fold_norms()
        with torch.inference_mode():
            return figures | {"pass, ms": 1000 * timed(lambda: network(batch["image"][:1]).cpu(), 9)}


def main() -> None:
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for name, scan in (("mamba-ssm", scan_mamba), ("portable scan", scan_portable)):
        show(f"paper, {name}", paper_preset(scan))
    case = volume_case(draw_head(phantom_anatomy(), np.random.RandomState(1)), seed=5)
    calls = {device: partial(Registrar(device=device), case.mri, case.pet) for device in ("cuda", "cpu")}
    show("a volume, s", {device: timed(call, 5) for device, call in calls.items()})
    show("its error, mm", {device: case.error_mm(call().mapping) for device, call in calls.items()})


if __name__ == "__main__":
    main()
