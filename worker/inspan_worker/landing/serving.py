"""Serving one branch's merge queue until nothing is new there."""

import logging
from dataclasses import replace

from inspan_core.errors import InspanError, UnfitError
from inspan_core.exhaustion import exhausted_in
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.batch import Batch
from inspan_core.ledger.queue_store import QueueStore
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.outcome import Outcome, Verdict
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.landing.landing import AT_ONCE, Landing
from inspan_worker.process.host import Host

log = logging.getLogger(__name__)


def serve_queue(host: Host, held: HeldLease, first: Batch) -> None:
    batch: Batch | None = first
    while batch:
        try:
            again_s = _look(host, held, batch)
        except Stop:
            log.info("Landing on %s is left to another worker", batch.branch.name)
            again_s = AT_ONCE
        handled = None if again_s == AT_ONCE else batch
        is_leaving = bool(held.stopped or host.faults.present)
        batch = Batch.take(held.lease, is_leaving=is_leaving, handled=handled, again_s=again_s)


def _look(host: Host, held: HeldLease, batch: Batch) -> float | None:
    """An error may be one workstream's, the batch's size or this machine's. Only work that fails alone is given up."""
    began = host.faults.now()
    cache = GitCache(host.settings.home, batch.branch.source, RunBlobs(batch.lease.ledger, batch.lease.run))
    try:
        return cache.mending(lambda: Landing(host, held, batch, cache).look())
    except (InspanError, OSError, RuntimeError, MemoryError) as error:
        log.warning("Landing on %s failed: %s", batch.branch.name, error)
        if resource := exhausted_in(error) or host.faults.since(began):
            host.faults.note(resource)
            return AT_ONCE
        if len(batch.queued) > 1:
            return _look(host, held, replace(batch, queued=batch.queued[: len(batch.queued) // 2], has_agents=True))
        if QueueStore(batch).pass_on():
            return AT_ONCE
        verdict: Verdict = "unfit" if isinstance(error, UnfitError) else "fail"
        outcome = Outcome.of(verdict, "landing_failed", f"it could not land: {error}")
        for work in batch.queued:
            QueueStore(batch).send_back(work, replace(outcome, work_stands=True))
        return None
