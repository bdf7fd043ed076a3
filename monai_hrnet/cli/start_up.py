"""Shortens the imports that take most of a command's time."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules are never garbage, so the collector skips them: while they load, afterwards, and at the exit."""
    gc.disable()
    try:
        if "pydicom" not in sys.modules:
            # nibabel would load it, for header extensions that we never read.
            sys.modules["pydicom"] = None  # type: ignore[assignment]
            try:
                importlib.import_module("nibabel")
            finally:
                del sys.modules["pydicom"]
        yield
    finally:
        gc.freeze()
        gc.enable()
