"""The errors that users are meant to read: each is one line that names the cause."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

EXIT_FAILED, EXIT_USAGE, EXIT_SUSPECT = 1, 2, 3


class InputError(ValueError):
    """A file or an image can't be used."""


class UsageError(InputError):
    """The call is wrong, whatever the files hold."""


class SuspectResultWarning(UserWarning):
    """A registration finished, and failed its checks."""


def exit_code(error: BaseException) -> int:
    return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def check_choice(what: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise UsageError(f"Unknown {what} {value!r}; choose from {', '.join(choices)}.")
    return value


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Names the file in whatever a library raises about it; each has its own errors for a damaged one."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise InputError(
            f"{name}: can't be read; it is damaged, truncated or not what its name says ({cause})."
        ) from error
