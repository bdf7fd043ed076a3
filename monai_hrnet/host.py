"""Keeps a library call apart from the program that made it: neither sees the other's settings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from monai_hrnet.threads import in_whole_jobs, whole_jobs


@contextmanager
def own_settings() -> Iterator[None]:
    """Inside are float32, no autocast and `whole_jobs`. Warning filters that libraries add there don't stay."""
    if in_whole_jobs():
        yield
        return
    dtype, filters = torch.get_default_dtype(), list(warnings.filters)
    torch.set_default_dtype(torch.float32)
    try:
        with whole_jobs(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        torch.set_default_dtype(dtype)
        warnings.filters[:] = filters  # type: ignore[index]
