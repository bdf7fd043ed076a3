"""Shares work between threads as whole jobs.

The pools of torch and BLAS share each small operation, and their workers spin while they wait for each other. On a
busy machine that is many times slower than one thread. Jobs that run side by side never wait.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_SMALLEST_SHARED_JOB = 1_000_000  # elements; below this, starting threads costs more than it saves
_MOST_WORKERS = 1024  # jobs wait for jobs of their own, so there must always be another thread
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


def in_whole_jobs() -> bool:
    return bool(getattr(_here, "threads", None))


@contextmanager
def whole_jobs() -> Iterator[None]:
    """Inside, torch and BLAS use one thread, and the caller's threads go to `side_by_side`."""
    if in_whole_jobs():
        yield
        return
    with _paused_pools as _here.threads:
        try:
            yield
        finally:
            _here.threads = None


@cache
def _workers() -> ThreadPoolExecutor:
    """They are kept, as each remembers its prepared convolutions. A thread forgets those when its pool is resized."""
    return ThreadPoolExecutor(_MOST_WORKERS, "monai-hrnet")


if hasattr(os, "register_at_fork"):  # a forked process has none of its parent's threads
    os.register_at_fork(after_in_child=_workers.cache_clear)


def side_by_side[Job, Done](
    function: Callable[[Job], Done], jobs: Sequence[Job], most: int = _MOST_WORKERS
) -> list[Done]:
    """Runs at `most` this many jobs at once, and shares the caller's threads between them.

    Torch's modes, such as `inference_mode`, don't pass to other threads, so `function` sets its own.
    """
    threads, waiting, done = thread_count(), deque(enumerate(jobs)), {}
    count, is_paused = min(threads, len(jobs), most), torch.get_num_threads() == 1
    if threads == 1 or (count <= 1 and getattr(_here, "is_worker", False)):
        return [function(job) for job in jobs]

    def work() -> None:
        _here.threads, _here.is_worker = threads // count, True
        if is_paused and torch.get_num_threads() > 1:  # this worker first used torch outside `whole_jobs`
            torch.set_num_threads(1)
        while True:
            try:
                number, job = waiting.popleft()
            except IndexError:
                return
            done[number] = function(job)

    running = [_workers().submit(work) for _ in range(count)]
    try:
        wait(running, return_when=FIRST_EXCEPTION)
    finally:
        waiting.clear()
        wait(running)
    for worker in running:
        worker.result()
    return [done[number] for number in range(len(jobs))]


def run_split(kernel: Callable[..., None], count: int, elements: int, *arguments: Any) -> None:
    """Calls `kernel(start, stop, *arguments)`, which must release the GIL, over `range(count)`."""
    if elements < _SMALLEST_SHARED_JOB or thread_count() == 1:
        kernel(0, count, *arguments)
        return
    parts = min(count, 4 * thread_count())
    side_by_side(lambda n: kernel(count * n // parts, count * (n + 1) // parts, *arguments), range(parts))
