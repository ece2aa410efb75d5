"""Whether this machine has room for another attempt."""

from dataclasses import dataclass

from inspan_core.exhaustion import Resource
from inspan_core.settings import Settings
from inspan_worker.machine.gauges import MB, disk, memory

MIN_DISK_MB, MIN_MEMORY_MB = 512, 256
SMALL_SHARE = 0.05
"""On a small disk or in a small container, the defaults shrink to this share of it."""
FIXES: dict[Resource, str] = {
    "processes": "raise its limit (`ulimit -u`, or the cgroup's), or give it fewer slots",
    "files": "raise its limit (`ulimit -n`), or give it fewer slots",
    "memory": "give it more, or fewer slots",
    "disk": "run `inspan prune` there",
}


@dataclass(frozen=True)
class Shortage:
    """Its text has no changing figure, so that it is news only once."""

    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}: {self.fix}"


def shortage(settings: Settings, exhausted: Resource | None = None) -> Shortage | None:
    free, least_mb = _disk(settings)
    if free < least_mb * MB:
        return Shortage(f"under {least_mb} MB of disk are free", "run `inspan prune` there, or lower INSPAN_MIN_DISK")
    if exhausted:
        return Shortage(f"the machine has run out of {exhausted}", FIXES[exhausted])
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


def _disk(settings: Settings) -> tuple[int, int]:
    """Return the free bytes, and the least MB that work needs."""
    total, free = disk(settings.home)
    return free, _least_mb(settings.min_disk_mb, MIN_DISK_MB, total)


def _least_mb(setting_mb: int | None, default_mb: int, total: int) -> int:
    return min(default_mb, int(total * SMALL_SHARE / MB)) if setting_mb is None else setting_mb
