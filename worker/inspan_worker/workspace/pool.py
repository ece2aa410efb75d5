"""The workspaces of one repository on one host. There are as many as were ever in use at once."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from inspan_worker.files import remove

Purpose = Literal["agent", "landing"]


@contextmanager
def borrow(folder: Path, pool: Purpose) -> Iterator[Path]:
    """Lend the first free slot, a directory. A lock file guards it against every worker on this host."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        slot = folder / f"{pool}-{number}"
        lock = FileLock(slot.with_suffix(".lock"), blocking=False)
        try:
            lock.acquire()
            break
        except Timeout:
            continue
    try:
        in_use = slot / "in-use"
        if in_use.exists():
            discard(slot)
        slot.mkdir(exist_ok=True)
        in_use.touch()
        yield slot
    finally:
        (slot / "in-use").unlink(missing_ok=True)
        lock.release()


def discard(slot: Path) -> None:
    """Move the slot away first: after a crash, the last user's processes may still be writing to it."""
    remove(slot.rename(slot.with_name(f"discarded-{secrets.token_hex(4)}")))
