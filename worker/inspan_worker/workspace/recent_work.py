"""The work that this worker has made for runs that are going. If Redis loses it, the cache is the only place left.

A branch there keeps it from every clean-up. Until then, a file that is named for each commit keeps it from expiry.
"""

import logging
import secrets
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from inspan_core.git.git import Git, GitError
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.work import Work
from inspan_worker.in_use import temporary

MOST_NOTICES = 20
RECENT = "recent"

log = logging.getLogger(__name__)


class RecentWork:
    def __init__(self) -> None:
        self._runs: dict[str, dict[str, tuple[Git, list[str]]]] = {}
        self._pins: dict[str, ExitStack] = {}
        self._token = secrets.token_hex(4)
        self._gone: set[str] = set()
        self._notices: deque[str] = deque(maxlen=MOST_NOTICES)
        self._lock = threading.Lock()

    def notices(self) -> list[str]:
        """Return where the latest work is that Redis does not have."""
        with self._lock:
            return list(self._notices)

    def tell(self, notice: str) -> None:
        log.warning("%s", notice)
        with self._lock:
            self._notices.append(notice)

    def remember(self, run: str, workstream: str, cache: Git, work: Work) -> None:
        with self._lock:
            self._runs.setdefault(run, {})[workstream] = cache, _commits(work)
            with suppress(OSError):  # Redis has the work, so this is no reason to fail
                self._pin(run, cache, _commits(work))

    def keep(self, run: str, workstream: str, cache: Git, work: Work) -> None:
        self._put_on_branches(run, workstream, cache, _commits(work))

    def review(self, ledger: Ledger, *, has_lost_writes: bool) -> None:
        """Forget the runs that are over. One that is gone has been pruned, unless Redis `has_lost_writes`."""
        with self._lock:
            runs = list(self._runs)
        for run in runs:
            state = StoredRun(ledger, run).field("state")
            if state == "running":
                continue
            if not (state or has_lost_writes or run in self._gone):  # the next heartbeat may yet find that it has
                self._gone.add(run)
                continue
            self._gone.discard(run)
            with self._lock:
                works, pins = self._runs.pop(run), self._pins.pop(run, ExitStack())
            with pins:
                if not state and has_lost_writes:
                    for workstream, (cache, commits) in works.items():
                        self._put_on_branches(run, workstream, cache, commits)

    def _pin(self, run: str, cache: Git, commits: Iterable[str]) -> None:
        folder = cache.cwd.with_name(RECENT) / f"{run}-{self._token}"
        if not folder.exists():
            self._pins.setdefault(run, ExitStack()).enter_context(temporary(folder))
        for commit in commits:
            (folder / commit).touch()

    def _put_on_branches(self, run: str, workstream: str, cache: Git, commits: Iterable[str]) -> None:
        for commit in commits:
            branch = f"unsaved/{run}-{commit:.10}"
            try:
                cache("update-ref", f"refs/heads/{branch}", commit)
            except GitError as error:
                self.tell(f"The work of {run}/{workstream}, commit {commit} in {cache.cwd}, has no branch: {error}")
            else:
                self.tell(f"The work of {run}/{workstream} is on {branch} in {cache.cwd}")


def recent_commits(folder: Path) -> set[str]:
    """Return those of all workers on this host, in one repository's folder."""
    return {path.name for path in folder.glob(f"{RECENT}/*/*")}


def _commits(work: Work) -> list[str]:
    return [work.commit, *work.notes.aside.values()] if work.commit else []
