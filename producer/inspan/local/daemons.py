"""Starting the processes of local mode, which outlive the command that needs them."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path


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
