"""A command's use of this host's caches."""

from contextlib import AbstractContextManager
from pathlib import Path

from inspan_core.ledger.stored_run import StoredRun
from inspan_worker.in_use import using_if_possible


def using_caches(record: StoredRun, home: Path) -> AbstractContextManager[None]:
    """Keep those of a run's repositories from `prune` and from expiry."""
    return using_if_possible({view.branch.source.folder_in(home) for view in record.read([]).branches})
