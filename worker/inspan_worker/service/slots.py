"""The threads that hold leases: slots that run attempts, and landers that put their work on branches."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from inspan_core.ledger.batch import Batch
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.history import attempt_id
from inspan_core.ledger.lease import Lease, Leaseholder, LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.outcome import Outcome
from inspan_core.settings import DEFAULT_SLOTS
from inspan_worker.attempt.attempt import Attempt
from inspan_worker.held_lease import HeldLease
from inspan_worker.landing.landing import land_all
from inspan_worker.process.host import Host
from inspan_worker.service.intake import Intake

QUICK_LANDING_S = 0.25
"""How long a slot waits for its work to land. Else lesser work would take it just before the dependants are ready."""

log = logging.getLogger(__name__)


class Slots:
    def __init__(self, host: Host, holder: Leaseholder, intake: Intake) -> None:
        self.host = host
        self.holder = holder
        self.intake = intake
        self.holds: dict[str, HeldLease] = {}
        self.leaving: Outcome | None = None
        self._seats: dict[int, str | None] = {}
        """For each thread that has a slot, the attempt that it runs."""
        self._landers = max(intake.slots, DEFAULT_SLOTS)
        self._landing_slots = threading.Semaphore(self._landers)

    def answer(self, queue: str) -> None:
        """Answer a wake-up, and then those behind it: Celery takes longer to hand one over than a claim takes."""
        seat, is_woken = threading.get_ident(), True
        self._seats[seat] = None
        try:
            while claim := self._claim(queue, is_woken=is_woken):
                self._seats[seat] = attempt_id(claim.lease.run, claim.spec.id, claim.number)
                self._attempt(claim)
                self._seats[seat], is_woken = None, False
        finally:
            del self._seats[seat]

    def attempts(self) -> list[str]:
        return sorted(filter(None, self._seats.copy().values()))

    def land(self, run: str, lane: str, wait_s: float = 0) -> None:
        """Landing has threads of its own, so it goes on when agents fill every slot. A tick makes up for a miss."""

        def serve() -> None:
            try:
                if first := Batch.take(lease := Lease(self.holder, run, "lane", lane)):
                    with self._holding(lease) as hold:
                        land_all(hold, first)
            finally:
                self._landing_slots.release()

        if not self.leaving and self._landing_slots.acquire(blocking=False):
            lander = threading.Thread(target=serve, name=f"land-{run}-{lane}", daemon=True)
            lander.start()
            lander.join(wait_s)

    def stop_all(self, outcome: Outcome) -> None:
        for hold in list(self.holds.values()):
            hold.stop(outcome)

    def leave(self) -> None:
        """Take no more work, and hand over what is running."""
        self.leaving = Outcome("release", f"its worker {self.holder.name} was stopped")
        self.stop_all(self.leaving)

    def wait_for_landers(self) -> None:
        for _ in range(self._landers):
            self._landing_slots.acquire()

    def _claim(self, queue: str, *, is_woken: bool) -> Claim | None:
        # Celery may have asked for this message before the pool shrank. If it is needed, a tick sends it again.
        if self.leaving or len(self._seats) > self.intake.slots or not self.intake.listens_to(queue):
            return None
        info = self.intake.info
        rivals = [other for other in info.queues if other != queue]
        return Claim.take(self.holder, queue.partition("@")[0], info.run, is_woken=is_woken, rivals=rivals)

    def _attempt(self, claim: Claim) -> None:
        run, workstream = claim.lease.run, claim.spec.id
        about = {"run": run, "workstream": workstream, "attempt": claim.number, "backend": claim.backend}
        log.info("%s/%s starts on %s", run, workstream, claim.backend, extra=about)
        outcome = Outcome("release", "its lease was lost")
        with self._holding(claim.lease) as hold:
            outcome = Attempt(hold, claim).run()
        if outcome.verdict == "refused" and not self.intake.info.run:
            self.intake.refuse(claim.backend, str(outcome.reason))
        if claim.lane_id:
            self.land(run, claim.lane_id, QUICK_LANDING_S if claim.has_dependants else 0)
        summary = ": ".join(filter(None, [outcome.verdict, outcome.reason]))
        log.info("%s/%s: %s", run, workstream, summary, extra=about | {"verdict": outcome.verdict})

    @contextlib.contextmanager
    def _holding(self, lease: Lease) -> Iterator[HeldLease]:
        hold = self.holds[lease.token] = HeldLease(self.host, lease)
        if self.leaving:
            hold.stop(self.leaving)
        try:
            yield hold
        except (LeaseLost, *Unreachable) as error:
            log.warning("Gave up %s/%s: %s", lease.run, lease.id, str(error) or "its lease has gone to another worker")
        finally:
            del self.holds[lease.token]
