"""Finding the processes that a test has left behind."""

import contextlib
import os

import psutil
import pytest

from waiting import wait_until

# Linux does not enforce RLIMIT_LOCKS, and hands it down through fork, exec, setsid and a sandbox. So it marks all that
# a worker starts, even an orphan with no environment in a folder of its own.
CAN_MARK = hasattr(psutil, "RLIMIT_LOCKS")
MARK = 10**12 + os.getpid()
STARTED_AT = psutil.Process().create_time()

standing_workers = set()
"""The processes of every open Cluster's workers. They may outlive a test; nothing that they start may."""


def watch(worker):
    standing_workers.add(worker)
    if CAN_MARK:
        psutil.Process(worker.pid).rlimit(psutil.RLIMIT_LOCKS, (MARK, MARK))


def left_behind(folder):
    """Return the processes that work in `folder`, and those that any worker has started."""
    workers = {worker.pid for worker in standing_workers if worker.poll() is None}
    found = []
    for process in psutil.process_iter():
        if process.pid == os.getpid() or process.pid in workers:
            continue
        with contextlib.suppress(psutil.Error):
            if process.create_time() < STARTED_AT:  # which is cached, and so rules out most at no cost
                continue
            is_ours = _comes_from(process, workers) or f"{process.cwd()}/".startswith(f"{folder}/")
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def require_none(folder, timeout_s=15):
    """Fail if a process stays. It is killed, so that no later test is blamed for it."""
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not left_behind(folder), timeout_s)
        return
    commands = []
    for process in left_behind(folder):
        with contextlib.suppress(psutil.Error):
            commands.append(process.cmdline())
            process.kill()
    pytest.fail(f"The test left processes behind: {commands}")


def _comes_from(process, workers):
    if CAN_MARK:
        return process.rlimit(psutil.RLIMIT_LOCKS)[0] == MARK
    return any(parent.pid in workers for parent in process.parents())
