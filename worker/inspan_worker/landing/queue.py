"""Serving one branch's merge queue until it is empty."""

import logging
from dataclasses import replace

from inspan_core.errors import InspanError, UnfitError
from inspan_core.ledger.batch import Batch
from inspan_core.run.outcome import Outcome, Verdict
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.landing.landing import Landing
from inspan_worker.process.host import Host

log = logging.getLogger(__name__)


def land_all(host: Host, held: HeldLease, first: Batch) -> None:
    batch: Batch | None = first
    while batch:
        most_in_next = None
        try:
            _land(host, held, batch)
        except Stop:
            log.info("Landing on %s is left to another worker", batch.branch.name)
        except (InspanError, OSError) as error:
            log.warning("Landing on %s failed: %s", batch.branch.name, error)
            # The fault may be one workstream's, or the batch's size: only work that fails alone is given up.
            if batch.step == "waiting" and len(batch.queued) > 1:
                most_in_next = len(batch.queued) // 2
            else:
                _give_up(batch, error)
        batch = _next_batch(held, most_in_next)


def _land(host: Host, held: HeldLease, batch: Batch) -> None:
    landing = Landing(host, held, batch)
    match batch.step:
        case "waiting":
            landing.land_waiting()
        case "held":
            landing.land_held()
        case "publish":
            landing.push()


def _give_up(batch: Batch, error: Exception) -> None:
    verdict: Verdict = "unfit" if isinstance(error, UnfitError) else "fail"
    for work in batch.queued:
        batch.send_back(work, Outcome.of(verdict, "landing_failed", f"it could not land: {error}"))


def _next_batch(held: HeldLease, most: int | None) -> Batch | None:
    batch = Batch.take(held.lease, is_leaving=held.stopped is not None)
    if batch and most and batch.step == "waiting":
        return replace(batch, queued=batch.queued[:most])
    return batch
