"""What a machine can run out of, and how an error shows it."""

import errno
import os
from typing import Literal

from inspan_core.errors import InspanError

Resource = Literal["processes", "memory", "files", "disk"]

BY_NUMBER: dict[int | None, Resource] = {
    errno.EAGAIN: "processes",
    errno.ENOMEM: "memory",
    errno.EMFILE: "files",
    errno.ENFILE: "files",
    errno.ENOSPC: "disk",
    errno.EDQUOT: "disk",
}
BY_WORDS: dict[str, Resource] = {
    **{os.strerror(number): resource for number, resource in BY_NUMBER.items() if number},
    "Out of memory": "memory",  # git's
    "Out of diskspace": "disk",
}
NO_THREAD = "can't start new thread"
"""Python's RuntimeError has no number."""


class MachineError(InspanError):
    """The failure of a program, which may be for want of something."""

    exhausted: Resource | None = None


def named_in(words: str) -> Resource | None:
    """Return what a program says that it has run out of."""
    return next((resource for sign, resource in BY_WORDS.items() if sign in words), None)


def exhausted_in(error: BaseException) -> Resource | None:
    """Return what an error says that this machine has run out of. Libraries wrap it, so its causes count too."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(exhausted_in, error.exceptions)), None)
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, OSError):
        return BY_NUMBER.get(error.errno)
    if isinstance(error, RuntimeError) and NO_THREAD in str(error):
        return "processes"
    if isinstance(error, MachineError):
        return error.exhausted
    return exhausted_in(error.__cause__) if error.__cause__ else None
