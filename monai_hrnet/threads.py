"""Shares work between threads as whole jobs.

The pools of torch and BLAS share each small operation, and their workers spin while they wait for each other. On a
busy machine that is many times slower than one thread. Jobs that run side by side never wait.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Done = TypeVar("Done")

_SMALLEST_SHARED_JOB = 1_000_000  # elements; below this, starting threads costs more than it saves
_here = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _PausedPools:
    """The pools' sizes belong to the process, so the first caller records them and the last one puts them back."""

    def __init__(self) -> None:
        self.lock, self.callers, self.threads, self.limits = threading.Lock(), 0, 1, ExitStack()

    def __enter__(self) -> int:
        with self.lock:
            threads = torch.get_num_threads()
            if not self.callers:
                self.threads = threads
                self.limits.enter_context(_blas().limit(limits=1))
            self.callers += 1
            torch.set_num_threads(1)
            return self.threads

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.callers -= 1
            torch.set_num_threads(self.threads)
            if not self.callers:
                self.limits.close()


_paused_pools = _PausedPools()


def thread_count() -> int:
    """How many jobs may run at once: as many as the caller gave torch threads, and one inside a job."""
    return getattr(_here, "threads", None) or torch.get_num_threads()


@contextmanager
def whole_jobs() -> Iterator[None]:
    """Inside, torch and BLAS use one thread, and the caller's threads go to `side_by_side`."""
    if getattr(_here, "threads", None):
        yield
        return
    with _paused_pools as _here.threads:
        try:
            yield
        finally:
            _here.threads = None


def _start_worker() -> None:
    _here.threads = 1


def side_by_side(function: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
    """Torch's modes, such as `inference_mode`, don't pass to other threads, so `function` sets its own."""
    workers = min(thread_count(), len(jobs))
    if workers <= 1:
        return [function(job) for job in jobs]
    pool = ThreadPoolExecutor(workers, initializer=_start_worker)
    try:
        return list(pool.map(function, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def run_split(kernel: Callable[..., None], count: int, elements: int, *arguments: Any) -> None:
    """Calls `kernel(start, stop, *arguments)`, which must release the GIL, over `range(count)`."""
    parts = min(count, 4 * thread_count()) if elements >= _SMALLEST_SHARED_JOB and thread_count() > 1 else 1
    side_by_side(lambda n: kernel(count * n // parts, count * (n + 1) // parts, *arguments), range(parts))
