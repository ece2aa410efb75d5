"""The caps on the processes and the memory of one attempt or trial.

They are measured, because the system's limits do not fit. The one on processes counts all of a user's, and those on
memory count what node and the JVM only reserve. A cgroup is seldom the worker's to divide.
"""

import contextlib
import logging
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import psutil

from inspan_core.settings import Settings
from inspan_worker.machine import gauges

SHARE_OF_MEMORY = 0.9
SHORTEST_REST_S, LONGEST_REST_S = 0.25, 5
REST_PER_WORK = 30

log = logging.getLogger(__name__)


@dataclass(eq=False)
class ProcessFamily:
    """The processes of one shell: the descendants of its keepers."""

    keepers: set[int] = field(default_factory=set)
    hits: list[str] = field(default_factory=list)
    """For each time that they were killed, which cap they were over, in words."""


class Caps:
    def __init__(self, settings: Settings) -> None:
        self._most_processes = settings.max_processes
        self._most_mb = settings.max_memory_mb
        if self._most_mb is None:
            self._most_mb = int(gauges.memory()[0] * SHARE_OF_MEMORY / gauges.MB)
        self._families: set[ProcessFamily] = set()

    def start(self) -> None:
        if self._most_processes or self._most_mb:
            threading.Thread(target=self._watch, name="caps", daemon=True).start()

    @contextlib.contextmanager
    def family(self) -> Iterator[ProcessFamily]:
        family = ProcessFamily()
        self._families.add(family)
        try:
            yield family
        finally:
            self._families.discard(family)

    def _watch(self) -> None:
        while True:
            began_s = time.thread_time()
            try:
                self._enforce()
            except (OSError, MemoryError, psutil.Error) as error:
                log.debug("Cannot measure the attempts: %s", error)
            worked_s = time.thread_time() - began_s
            time.sleep(min(max(SHORTEST_REST_S, worked_s * REST_PER_WORK), LONGEST_REST_S))

    def _enforce(self) -> None:
        keepers = {family: family.keepers.copy() for family in self._families.copy() if family.keepers}
        if not keepers:
            return
        children = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process)
        for family, pids in keepers.items():
            members = _descendants(pids, children)
            if cap := self._cap_hit_by(members):
                family.hits.append(f"its processes were killed for going over the cap of {cap}")
                _kill(members, spared_groups=pids)

    def _cap_hit_by(self, members: list[psutil.Process]) -> str | None:
        if self._most_processes and len(members) > self._most_processes:
            return f"{self._most_processes} processes (INSPAN_MAX_PROCESSES)"
        most_bytes = (self._most_mb or 0) * gauges.MB
        # The quick measure counts a page once for each process that shares it.
        if most_bytes and _bytes_of(members, exactly=False) > most_bytes < _bytes_of(members, exactly=True):
            return f"{self._most_mb} MB of memory (INSPAN_MAX_MEMORY)"
        return None


def _descendants(pids: set[int], children: Mapping[int, list[psutil.Process]]) -> list[psutil.Process]:
    found: dict[int, psutil.Process] = {}
    parents = list(pids)
    while parents:
        for child in children.get(parents.pop(), []):
            if child.pid not in found:
                found[child.pid] = child
                parents.append(child.pid)
    return list(found.values())


def _bytes_of(members: list[psutil.Process], *, exactly: bool) -> int:
    total = 0
    for process in members:
        with contextlib.suppress(psutil.Error):
            if exactly and psutil.LINUX:
                # Mapped files are left out: the system takes their pages back when it needs them.
                total += min(process.memory_full_info().pss, process.memory_info().rss - process.memory_info().shared)
            else:
                total += process.memory_info().rss
    return total


def _kill(members: list[psutil.Process], spared_groups: set[int]) -> None:
    """By their groups, which no fork can outrun."""
    for process in members:
        with contextlib.suppress(OSError, psutil.Error):
            group = os.getpgid(process.pid)
            if process.is_running() and group not in spared_groups:
                os.killpg(group, signal.SIGKILL)
