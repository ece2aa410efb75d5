"""How much of each resource the machine has left for this process and those that it starts."""

import contextlib
import os
import resource
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import psutil

from inspan_core.exhaustion import Resource, exhausted_in
from inspan_worker.machine.cgroups import OURS, Cgroups, number, table

MB = 1 << 20
LEAST_DISK_BYTES = 256 * 1024
LEAST_MEMORY_BYTES = 16 * MB
LEAST_PROCESSES = LEAST_FILES = 32
KEPT_PROCESSES = 256
"""Of the user's limit, for the worker alone: it has to save the others' work while one agent forks."""
SMALL_SHARE = 8
"""Under a small limit, those three shrink to one part in so many of it."""


def exhausted(home: Path) -> Resource | None:
    """Return what is so nearly used up that a command may well have failed for want of it."""
    try:
        if _is_full(home) or _is_full(Path(tempfile.gettempdir())):
            return "disk"
        if _is_out_of_files():
            return "files"
        if _is_out_of_processes():
            return "processes"
        return "memory" if memory()[1] < LEAST_MEMORY_BYTES else None
    except (OSError, MemoryError) as error:
        return exhausted_in(error)


def probe(home: Path) -> Resource | None:
    """Return what fails when it is tried. Some limits show on no gauge, such as a quota."""
    try:
        for folder in (home, None):
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(LEAST_DISK_BYTES // 4))
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()
        subprocess.run(["/bin/sh", "-c", ""], stdin=subprocess.DEVNULL, capture_output=True)
    except (OSError, RuntimeError, MemoryError) as error:
        return exhausted_in(error)
    return None


def refusals(cgroups: Cgroups = OURS) -> dict[Resource, int]:
    """Return how often this cgroup has had a process killed or refused. That is over before any gauge is read."""
    counts: dict[Resource, int] = {}
    with contextlib.suppress(OSError):
        for folder in cgroups.folders("memory")[:1]:
            counts["memory"] = table(folder, "memory.events", "memory.oom_control").get("oom_kill", 0)
        for folder in cgroups.folders("pids")[:1]:
            counts["processes"] = table(folder, "pids.events").get("max", 0)
    return counts


def disk(home: Path) -> tuple[int, int]:
    """Return the total and the free bytes."""
    usage = shutil.disk_usage(_nearest(home))
    return usage.total, usage.free


def memory(cgroups: Cgroups = OURS) -> tuple[int, int]:
    """Return the total and the available bytes. In a container or a systemd unit, its limit counts too."""
    machine = psutil.virtual_memory()
    total, available = machine.total, machine.available
    for folder in cgroups.folders("memory"):
        limit = number(folder, "memory.max", "memory.limit_in_bytes")
        if limit is None or limit >= machine.total:
            continue
        used, stat = number(folder, "memory.current", "memory.usage_in_bytes") or 0, table(folder, "memory.stat")
        cached = sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in ("active_file", "inactive_file"))
        total, available = min(total, limit), min(available, limit - used + cached)
    return total, available


def process_limit_of_commands() -> int | None:
    """Return the user's limit, less what is kept for the worker. It does not bind root."""
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit == resource.RLIM_INFINITY or os.getuid() == 0:
        return None
    return limit - _part(KEPT_PROCESSES, limit)


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


def _is_full(folder: Path) -> bool:
    status = os.statvfs(_nearest(folder))
    has_no_inodes = status.f_files > 0 and status.f_favail < LEAST_FILES
    has_no_bytes = status.f_blocks > 0 and status.f_bavail * status.f_frsize < LEAST_DISK_BYTES
    return has_no_inodes or has_no_bytes


def _is_out_of_processes() -> bool:
    for folder in OURS.folders("pids"):
        limit, used = number(folder, "pids.max"), number(folder, "pids.current") or 0
        if limit and limit - used < _part(LEAST_PROCESSES, limit):
            return True
    limit = process_limit_of_commands()
    if not (limit and psutil.LINUX):
        return False
    most = limit - _part(LEAST_PROCESSES, limit)
    of_all_users = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    return of_all_users > most and _threads_of_user() > most


def _threads_of_user() -> int:
    count = 0
    for pid in psutil.pids():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            threads = os.stat(f"/proc/{pid}/task")
            if threads.st_uid == os.getuid():
                count += threads.st_nlink - 2
    return count


def _is_out_of_files() -> bool:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit > 0 and limit - psutil.Process().num_fds() < _part(LEAST_FILES, limit)


def _part(usual: int, limit: int) -> int:
    return min(usual, limit // SMALL_SHARE)
