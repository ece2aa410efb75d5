"""The workspaces of one repository on one host. There are as many as have lately been in use at once."""

import itertools
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock, Timeout

from inspan_worker.files import make_folder, read_regular, remove
from inspan_worker.in_use import if_unused

Purpose = Literal["agent", "landing", "merging"]
DISCARDED = "discarded-????????"

_lent: set[Path] = set()
"""By this process. To try each of their locks would take longer than the checkout does."""


@contextmanager
def borrow(pool: Path, purpose: Purpose, prefer: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Lend the first free folder, preferred ones first. A lock file guards it against every worker on this host."""
    pool.mkdir(parents=True, exist_ok=True)
    preferred = filter(prefer, sorted(pool.glob(f"{purpose}-*[0-9]"))) if prefer else ()
    for folder in itertools.chain(preferred, (pool / f"{purpose}-{number}" for number in itertools.count(1))):
        if folder in _lent:
            continue
        lock = FileLock(folder.with_suffix(".lock"), blocking=False)
        try:
            lock.acquire()
            break
        except Timeout:
            continue
    try:
        _lent.add(folder)
        in_use = folder / "in-use"
        if in_use.exists():
            discard(folder)
        make_folder(folder)
        in_use.touch()
        yield folder
    finally:
        (folder / "in-use").unlink(missing_ok=True)
        _lent.discard(folder)
        lock.release()


def workspaces_in(pool: Path) -> list[Path]:
    return [folder for purpose in get_args(Purpose) for folder in pool.glob(f"{purpose}-*[0-9]")]


def note_run(folder: Path, run: str) -> None:
    """Say whose agent is to work in a lent folder."""
    remove(folder / "for.run")
    (folder / "for.run").write_text(run)


def interrupted_run(folder: Path) -> str | None:
    """Of a folder that is not lent: return the run whose agent was at work in it when its worker died."""
    run = read_regular(folder / "for.run", 100).decode(errors="replace")
    return run if run and (folder / "in-use").exists() else None


def discard(folder: Path) -> None:
    """Move the folder away first: after a crash, the last user's processes may still be writing to it."""
    with if_unused(folder):  # or expiry would take it for a leftover, and remove it at the same time
        remove(folder.rename(folder.with_name(f"discarded-{secrets.token_hex(4)}")))
