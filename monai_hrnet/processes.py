"""Joins the other processes that `torchrun` started, if it did."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist

_PATIENCE = timedelta(days=7)  # one process's share of a study may take far longer than another's


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def join_processes(device: torch.device, shares_tensors: bool = True) -> torch.device:
    """Returns this process's own device. Only tensors need NCCL, which refuses two processes on one GPU."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return device
    if device.type == "cuda":
        own = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
        device = torch.device("cuda", own if device.index is None else device.index)
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" and shares_tensors else "gloo", timeout=_PATIENCE)
    return device


def leave_processes() -> None:
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


@contextmanager
def process_group(device: torch.device, shares_tensors: bool = True) -> Iterator[tuple[int, int, torch.device]]:
    """Yields this process's rank, the number of processes, and its device."""
    device = join_processes(device, shares_tensors)
    yield (dist.get_rank(), dist.get_world_size(), device) if dist.is_initialized() else (0, 1, device)
    leave_processes()
