"""What a machine can run out of, and how an error shows it."""

import errno
import os
from typing import Literal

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
    "can't start new thread": "processes",  # Python's, in a RuntimeError
}


def named_in(words: str) -> Resource | None:
    """Return what the system, git or Python says that it has run out of."""
    return next((resource for sign, resource in BY_WORDS.items() if sign in words), None)
