"""What waits in a branch's merge queue, as the ledger gives it to a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from inspan_core.job.spec import Spec
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.gate_runs import subject_of
from inspan_core.ledger.lease import Lease
from inspan_core.ledger.versions import decline
from inspan_core.run.branch import Branch
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.record import UnknownField
from inspan_core.run.results import BranchResult
from inspan_core.run.run_settings import RunSettings


@dataclass(frozen=True)
class QueuedWork:
    """Finished work that waits to land."""

    spec: Spec
    commit: str
    parents: list[str]
    message: str
    reason: Reason | None
    """Why it is held, if it is."""

    def to_argument(self) -> dict[str, str]:
        return {"id": self.spec.id, "work": self.commit}


@dataclass(frozen=True)
class Batch:
    lease: Lease
    step: Literal["waiting", "held", "publish"]
    """What is to be done: landing work that is waiting or held, or pushing."""
    branch: Branch
    settings: RunSettings
    head: str
    queued: list[QueuedWork]
    landed_gates: list[Gate]

    @classmethod
    def take(cls, lease: Lease, *, is_leaving: bool = False) -> Self | None:
        """Take the branch's lease with all that waits there. With nothing to do, or `is_leaving`, give the lease up.

        Work that only a newer inspan can read is given back, and Declined is raised.
        """
        reply = lease.holder.call("next_batch", lease=lease.proof, is_leaving=is_leaving)
        if not reply:
            return None
        try:
            branch = Branch.from_json(reply["branch"], strictly=True)
            settings = RunSettings.from_json(reply["settings"], strictly=True)
            queued = [_queued_work(row) for row in reply["queued"]]
        except UnknownField as unknown:
            decline(lease, unknown)
        head = reply.get("head", branch.start)
        landed_gates = [Gate.from_stored(text) for text in sorted(reply["gates"])]
        return cls(lease, reply["step"], branch, settings, head, queued, landed_gates)

    def land(
        self, old_head: str, landed: Sequence[tuple[QueuedWork, str]], gates: Sequence[Gate], bundle: bytes | None
    ) -> bool:
        """Move the branch to the last of these commits. Return False if any of the work has been cancelled."""
        queued = [work.to_argument() | {"commit": commit, "is_gated": bool(work.spec.gates)} for work, commit in landed]
        blob = Blob.of(bundle) if bundle else None
        has_landed: bool = BlobStore.of_lease(self.lease).commit(
            self.lease.call,
            "land",
            [blob] if blob else [],
            start=self.branch.start,
            old_head=old_head,
            head=landed[-1][1],
            gates=[gate.to_stored() for gate in gates],
            queued=queued,
            bundle=blob and blob.name,
        )
        return has_landed

    def report(self, queued: Sequence[QueuedWork], doing: str | None) -> bool:
        """Return whether all of these still wait to land."""
        return bool(self.lease.call("report_landing", queued=[work.to_argument() for work in queued], doing=doing))

    def send_back(self, work: QueuedWork, outcome: Outcome, failure: GateRun | None = None) -> None:
        gate_run = None
        if failure:
            gate_run = {"subject": subject_of(failure.tree, failure.gate, failure.setup), "output": failure.output}
        self.lease.write("send_back", entry=work.to_argument(), outcome=asdict(outcome), gate_run=gate_run)

    def record_push(self, result: BranchResult) -> None:
        self.lease.write("record_push", head=self.head, delivery=result.to_stored(self.head))


def _queued_work(row: Mapping[str, Any]) -> QueuedWork:
    reason = Reason(row["reason_code"], row["reason"]) if "reason" in row else None
    return QueuedWork(Spec.from_stored(row["spec"]), row["work"], row["parents"].split(), row["message"], reason)
