"""Splits a Numba kernel over threads. Numba's own pool would fight torch's for the same cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

_SMALLEST_SHARED_JOB = 1_000_000  # elements; below this, starting threads costs more than it saves


def run_split(kernel: Callable[..., None], count: int, elements: int, *arguments: Any) -> None:
    """Calls `kernel(start, stop, *arguments)`, which must release the GIL, over `range(count)`."""
    workers = min(torch.get_num_threads(), count) if elements >= _SMALLEST_SHARED_JOB else 1
    if workers <= 1:
        kernel(0, count, *arguments)
        return
    parts = min(count, 4 * workers)
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda i: kernel(count * i // parts, count * (i + 1) // parts, *arguments), range(parts)))
