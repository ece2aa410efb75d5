"""The work that this worker has made for runs that are going. If Redis loses it, the cache is the only place left.

A branch there keeps it from every clean-up.
"""

import logging
import threading
from collections import deque
from collections.abc import Iterable

from inspan_core.git.git import Git, GitError
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.work import Work

MOST_NOTICES = 20

log = logging.getLogger(__name__)


class RecentWork:
    def __init__(self) -> None:
        self._runs: dict[str, dict[str, tuple[Git, list[str]]]] = {}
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
                works = self._runs.pop(run)
            if not state and has_lost_writes:
                for workstream, (cache, commits) in works.items():
                    self._put_on_branches(run, workstream, cache, commits)

    def _put_on_branches(self, run: str, workstream: str, cache: Git, commits: Iterable[str]) -> None:
        for commit in commits:
            branch = f"unsaved/{run}-{commit:.10}"
            try:
                cache("update-ref", f"refs/heads/{branch}", commit)
            except GitError as error:
                self.tell(f"The work of {run}/{workstream}, commit {commit} in {cache.cwd}, has no branch: {error}")
            else:
                self.tell(f"The work of {run}/{workstream} is on {branch} in {cache.cwd}")


def _commits(work: Work) -> list[str]:
    return [work.commit, *work.notes.aside.values()] if work.commit else []
