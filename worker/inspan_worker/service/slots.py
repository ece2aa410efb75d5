"""The threads that have leases: slots, which run attempts; those that run trials; and those that land work."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from inspan_core.ledger.batch import Batch
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.history import attempt_id
from inspan_core.ledger.lease import Lease, Leaseholder, LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.ledger.trial_claim import TrialClaim
from inspan_core.ledger.versions import Declined
from inspan_core.run.branch import Branch
from inspan_core.run.outcome import Outcome
from inspan_core.settings import DEFAULT_SLOTS
from inspan_worker.attempt.attempt import Attempt
from inspan_worker.gates.trial_runner import TrialRunner
from inspan_worker.held_lease import HeldLease
from inspan_worker.in_use import using_if_possible
from inspan_worker.kinds.registry import KINDS
from inspan_worker.landing.serving import serve_queue
from inspan_worker.process.host import Host
from inspan_worker.service.intake import Intake

QUICK_LANDING_S = 0.25
"""How long a slot waits for its work to land. Else lesser work would take it just before the dependants are ready."""
LEASE_LOST = Outcome.of("release", "lease_lost", "its lease was lost")

log = logging.getLogger(__name__)


class Slots:
    def __init__(self, host: Host, holder: Leaseholder, intake: Intake) -> None:
        self._host = host
        self._holder = holder
        self._intake = intake
        self._held: dict[str, HeldLease] = {}
        self._hand_over: Outcome | None = None
        self._attempts: dict[int, str | None] = {}
        """For each thread that has a slot, the attempt that it runs."""
        self._trial_threads: set[threading.Thread] = set()
        self._starting = threading.Lock()
        self._most_landings = max(intake.slots, DEFAULT_SLOTS)
        self._room_for_landings = threading.Semaphore(self._most_landings)

    @property
    def is_leaving(self) -> bool:
        return self._hand_over is not None

    def held_leases(self) -> dict[str, HeldLease]:
        """Return them by their tokens."""
        return self._held.copy()

    def attempts(self) -> list[str]:
        return sorted(filter(None, self._attempts.copy().values()))

    def trials(self) -> int:
        return sum(held.lease.kind == "trial" for held in self.held_leases().values())

    def answer(self, queue: str) -> None:
        """Answer a wake-up, and then those behind it: Celery takes longer to hand one over than a claim takes."""
        thread, is_woken = threading.get_ident(), True
        self._attempts[thread] = None
        try:
            while claim := self._claim(queue, is_woken=is_woken):
                self._attempts[thread] = attempt_id(claim.lease.run, claim.spec.id, claim.number)
                self._attempt(claim)
                self._attempts[thread], is_woken = None, False
        except Declined as declined:
            log.warning("%s", declined)
        finally:
            del self._attempts[thread]

    def land(self, run: str, branch_number: int, wait_s: float = 0) -> None:
        """Landing has threads of its own, so it goes on when every slot is busy. A heartbeat makes up for a miss."""
        if self.is_leaving or self._host.faults.present or not self._room_for_landings.acquire(blocking=False):
            return
        lease = Lease(self._holder, run, "branch", str(branch_number))
        thread = threading.Thread(target=self._land, args=[lease], name=f"land-{run}-{branch_number}", daemon=True)
        if self._start(thread):
            thread.join(wait_s)
        else:
            self._room_for_landings.release()

    def take_trials(self) -> None:
        """Trials have as many slots again as attempts, so agents cannot crowd them out."""
        with self._starting:
            if self.is_leaving or len(self._trial_threads) + 1 > self._intake.usable_slots:
                return
            thread = threading.Thread(target=self._run_trial, name="trial", daemon=True)
            if self._start(thread):
                self._trial_threads.add(thread)

    def stop_all(self, outcome: Outcome) -> None:
        for held in self.held_leases().values():
            held.stop(outcome)

    def leave(self) -> None:
        """Take no more work, and hand over what is running."""
        self._hand_over = Outcome.of("release", "worker_stopped", f"its worker {self._holder.name} was stopped")
        self.stop_all(self._hand_over)

    def wait_for_landings(self) -> None:
        with self._starting:
            threads = list(self._trial_threads)
        for thread in threads:
            thread.join()
        for _ in range(self._most_landings):
            self._room_for_landings.acquire()

    def _start(self, thread: threading.Thread) -> bool:
        try:
            thread.start()
        except RuntimeError:
            self._host.faults.note("processes")
            return False
        return True

    def _claim(self, queue: str, *, is_woken: bool) -> Claim | None:
        # Celery may have asked for this message before the pool shrank. If it is needed, a heartbeat sends it again.
        if self.is_leaving or len(self._attempts) > self._intake.usable_slots or not self._intake.listens_to(queue):
            return None
        info = self._intake.info
        other_queues = [other for other in info.queues if other != queue]
        backend = queue.partition("@")[0]
        return Claim.take(self._holder, backend, info.run, is_woken=is_woken, other_queues=other_queues)

    def _attempt(self, claim: Claim) -> None:
        run, workstream = claim.lease.run, claim.spec.id
        about = {"run": run, "workstream": workstream, "attempt": claim.number, "backend": claim.backend}
        log.info("%s/%s starts on %s", run, workstream, claim.backend, extra=about)
        if claim.branch_number and claim.is_branch_due:
            self.land(run, claim.branch_number)
        outcome = LEASE_LOST
        with self._holding(claim.lease, claim.branch) as held:
            outcome = Attempt(self._host, held, claim, KINDS[claim.spec.kind]).run()
        if claim.branch_number:
            self.land(run, claim.branch_number, QUICK_LANDING_S if claim.has_dependants else 0)
        log.info("%s/%s: %s", run, workstream, outcome, extra=about | {"verdict": outcome.verdict})

    def _run_trial(self) -> None:
        claim = None
        try:
            if claim := TrialClaim.take(self._holder, self._intake.info.run):
                with self._holding(claim.lease, claim.branch) as held:
                    self.take_trials()
                    TrialRunner(self._host, held, claim).run()
        except (Declined, *Unreachable) as error:
            log.warning("%s", error)
        finally:
            with self._starting:
                self._trial_threads.discard(threading.current_thread())
        if claim:
            self.land(claim.lease.run, claim.branch_number)
            self.take_trials()

    def _land(self, lease: Lease) -> None:
        try:
            if first := Batch.take(lease):
                with self._holding(lease, first.branch) as held:
                    serve_queue(self._host, held, first)
        except (Declined, *Unreachable) as error:
            log.warning("%s", error)
        finally:
            self._room_for_landings.release()

    @contextlib.contextmanager
    def _holding(self, lease: Lease, branch: Branch | None) -> Iterator[HeldLease]:
        held = self._held[lease.token] = HeldLease(lease, self._host.loop)
        if self._hand_over:
            held.stop(self._hand_over)
        try:
            with using_if_possible([branch.source.folder_in(self._host.settings.home)] if branch else []):
                yield held
        except (LeaseLost, *Unreachable) as error:
            log.warning("Gave up %s/%s: %s", lease.run, lease.id, str(error) or "its lease has gone to another worker")
        finally:
            del self._held[lease.token]
