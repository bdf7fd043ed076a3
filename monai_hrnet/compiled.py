"""Compiles Numba kernels, and knows the processor that they are compiled for."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import get_host_cpu_features
from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`njit` that releases the GIL, and keeps its work on disk wherever there is a folder that can be written."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            return njit(nogil=True, **options)(function)

    return decorate


@cache
def cpu_has_bfloat16() -> bool:
    """Any other processor emulates it, more slowly than it computes in float32."""
    return bool(get_host_cpu_features().get("avx512bf16", False))
