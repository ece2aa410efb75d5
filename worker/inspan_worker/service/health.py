"""Whether this machine has room for another attempt."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import psutil

from inspan_core.settings import Settings

MB = 1 << 20
MIN_DISK_MB, MIN_MEMORY_MB = 512, 256
SMALL_SHARE = 0.05
"""On a small disk or in a small container, the defaults shrink to this share of it."""


@dataclass(frozen=True)
class Shortage:
    """Its text has no changing figure, so that it is news only once."""

    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}: {self.fix}"


def shortage(settings: Settings) -> Shortage | None:
    free, least_mb = _disk(settings)
    if free < least_mb * MB:
        return Shortage(f"under {least_mb} MB of disk are free", "run `inspan prune` there, or lower INSPAN_MIN_DISK")
    total, available = memory()
    least_mb = _least_mb(settings.min_memory_mb, MIN_MEMORY_MB, total)
    if available < least_mb * MB:
        fix = "give it more or fewer slots, or lower INSPAN_MIN_MEMORY"
        return Shortage(f"under {least_mb} MB of memory are free", fix)
    return None


def is_disk_getting_short(settings: Settings) -> bool:
    """At twice the least, so that there is time to make room before work has to wait."""
    free, least_mb = _disk(settings)
    return free < 2 * least_mb * MB


def memory(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> tuple[int, int]:
    """Return the total and the available bytes. In a container or a systemd unit, its limit (cgroup v2) counts too."""
    machine = psutil.virtual_memory()
    try:
        group = cgroups / membership.read_text().rpartition("0::/")[2].strip()
        limit, used = (int((group / f"memory.{name}").read_text()) for name in ("max", "current"))
        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # no cgroup, or its limit is "max"
        return machine.total, machine.available
    cached = int(stat["active_file"]) + int(stat["inactive_file"])
    return min(machine.total, limit), min(machine.available, limit - used + cached)


def _disk(settings: Settings) -> tuple[int, int]:
    """Return the free bytes, and the least MB that work needs."""
    disk = shutil.disk_usage(next(path for path in (settings.home, *settings.home.parents) if path.exists()))
    return disk.free, _least_mb(settings.min_disk_mb, MIN_DISK_MB, disk.total)


def _least_mb(setting_mb: int | None, default_mb: int, total: int) -> int:
    return min(default_mb, int(total * SMALL_SHARE / MB)) if setting_mb is None else setting_mb
