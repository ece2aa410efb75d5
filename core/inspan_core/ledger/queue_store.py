"""What a worker writes to a branch's merge queue."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from inspan_core.ledger.batch import Batch, QueuedWork
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.lease import Lease, new_token
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.results import BranchResult
from inspan_core.run.trial import BaseFinding, StackedWork, TrialPlan


@dataclass(frozen=True)
class Flake:
    """A red trial whose work then landed."""

    trial: int
    reason: Reason
    output: str


@dataclass(frozen=True)
class Blamed:
    """The gate run that work goes back for."""

    place: int
    output: str
    sign: str = ""


@dataclass(frozen=True)
class QueueStore:
    """A write about work that has left the queue since the batch was taken does nothing."""

    batch: Batch

    @property
    def _lease(self) -> Lease:
        return self.batch.lease

    def add_trial(self, plan: TrialPlan, bundle: bytes | None, *, is_careful: bool, can_wait: bool) -> None:
        blob = Blob.of(bundle) if bundle else None
        gate_set = json.dumps(sorted(gate.to_stored() for gate in plan.gates))
        trial = {
            "queued": [{"id": step.workstream, "work": step.work} for step in plan.steps],
            "plan": plan.to_json(),
            "commit": plan.commit,
            "gate_set": hashlib.sha256(gate_set.encode()).hexdigest(),
            "is_careful": is_careful,
            "can_wait": can_wait,
            "bundle": blob and blob.name,
        }
        blobs = [blob] if blob else []
        BlobStore.of_lease(self._lease).commit(self._lease.write, "add_trial", blobs, trial=trial, token=new_token())

    def drop_trials(self, numbers: Sequence[int]) -> None:
        self._lease.write("drop_trials", trials=list(numbers))

    def take_turns(self) -> None:
        self._lease.write("take_turns")

    def land(
        self, steps: Sequence[StackedWork], gates: Sequence[Gate], bundle: bytes | None, flakes: Sequence[Flake]
    ) -> bool:
        """Move the branch to the last step. Return False if the head has moved, or any of the work has gone."""
        gated = {work.spec.id for work in self.batch.queued if work.spec.gates}
        only_gated = {work.spec.id for work in self.batch.queued if not work.message}
        queued = [
            {
                "id": step.workstream,
                "work": step.work,
                "commit": step.commit,
                "is_commit": step.workstream not in only_gated,
                "is_gated": step.workstream in gated,
                "by_rule": json.dumps(step.by_rule) if step.by_rule else None,
            }
            for step in steps
        ]
        blob = Blob.of(bundle) if bundle else None
        has_landed: bool = BlobStore.of_lease(self._lease).commit(
            self._lease.call,
            "land",
            [blob] if blob else [],
            start=self.batch.branch.start,
            old_head=self.batch.head,
            head=steps[-1].commit,
            gates=[gate.to_stored() for gate in gates],
            queued=queued,
            flakes=[asdict(flake) for flake in flakes],
            bundle=blob and blob.name,
        )
        return has_landed

    def send_back(
        self, work: QueuedWork, outcome: Outcome, blamed: Blamed | None = None, contested: Sequence[str] = ()
    ) -> None:
        """Newer work that changes the `contested` files waits for this."""
        self._lease.write(
            "send_back",
            entry=work.to_argument(),
            outcome=asdict(outcome),
            gate_run=blamed and asdict(blamed),
            files=json.dumps(list(contested)) if contested else None,
        )

    def explain(self, reasons: Mapping[str, Reason]) -> None:
        """Say what work waits for. All other work waits only for trials."""
        changed = []
        for work in self.batch.queued:
            reason = reasons.get(work.spec.id)
            if reason != work.reason:
                changed.append({**work.to_argument(), "reason": reason and asdict(reason)})
        if changed:
            self._lease.write("explain_waits", queued=changed)

    def report_base(self, red_places: Sequence[int], green: Sequence[Gate], warnings: Sequence[Reason]) -> None:
        settled = [asdict(wanted) for wanted in self.batch.base_gates if Gate.from_stored(wanted.gate) in green]
        if settled or warnings or list(red_places) != self.batch.red_base:
            red_base = " ".join(map(str, red_places))
            self._lease.write("report_base", red_base=red_base, green=settled, warnings=list(map(asdict, warnings)))

    def stop(self, reason: Reason) -> None:
        self._lease.write("stop_branch", reason=asdict(reason))

    def end_base_check(self, findings: Sequence[BaseFinding]) -> None:
        self._lease.write("end_base_check", findings=json.dumps(list(map(asdict, findings))))

    def pass_on(self) -> bool:
        """Leave the branch to a worker that has not tried it. Return whether there is one."""
        return bool(self._lease.write("pass_batch_on")["is_passed_on"])

    def record_push(self, result: BranchResult) -> None:
        self._lease.write("record_push", head=self.batch.head, delivery=result.to_stored(self.batch.head))
