"""Starting and waiting for the processes of local mode, which outlive the command that needs them."""

import contextlib
import logging
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

SLOW_S = 5


def start_daemon(
    argv: Sequence[str], log: Path, *, env: Mapping[str, str] | None = None, keep_fd: int | None = None
) -> "subprocess.Popen[bytes]":
    """Start a process that outlives this one and its terminal."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            argv,
            cwd=log.parent,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=[] if keep_fd is None else [keep_fd],
        )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay a zombie in a long-lived program
    return process


def log_tail(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-8:])


@contextlib.contextmanager
def saying_if_slow(text: str) -> Iterator[None]:
    """Log a warning if the block takes long. With no logging set up, that goes to stderr."""
    timer = threading.Timer(SLOW_S, logging.getLogger(__name__).warning, ["%s", text])
    timer.daemon = True
    with contextlib.suppress(RuntimeError):  # the machine has no thread to spare
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
