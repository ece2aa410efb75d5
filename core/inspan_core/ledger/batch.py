"""A branch's merge queue in the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from inspan_core.job.spec import Spec
from inspan_core.ledger.lease import Lease
from inspan_core.ledger.stored_run import StoredRun, delivery_json
from inspan_core.run.branch import Branch
from inspan_core.run.outcome import Outcome
from inspan_core.run.results import BranchResult
from inspan_core.run.run_settings import RunSettings


@dataclass(frozen=True)
class QueuedWork:
    """Finished work that waits to land."""

    spec: Spec
    work: str
    parents: list[str]
    message: str
    reason: str

    @property
    def proof(self) -> dict[str, str]:
        return {"id": self.spec.id, "work": self.work}


@dataclass(frozen=True)
class Batch:
    lease: Lease
    line: Literal["waiting", "held", "publish"]
    lane: Branch
    terms: RunSettings
    head: str
    entries: list[QueuedWork]
    landed_gates: list[str]

    @classmethod
    def take(cls, lease: Lease, *, leaving: bool = False) -> Self | None:
        """Take the lane's lease with all that waits there. With nothing to do, or `leaving`, give the lease up."""
        data = lease.call("next_batch", leaving=leaving, **lease.holder.terms)
        if not data:
            return None
        lane = Branch.from_json(data["lane"])
        entries = [
            QueuedWork(
                Spec.model_validate_json(it["spec"]),
                it["work"],
                it["parents"].split(),
                it["message"],
                it.get("reason", ""),
            )
            for it in data["entries"]
        ]
        terms = RunSettings.from_json(data["terms"])
        return cls(lease, data["line"], lane, terms, data.get("head", lane.start), entries, sorted(data["gates"]))

    def land(
        self, old_head: str, landed: Sequence[tuple[QueuedWork, str]], gates: Sequence[str], bundle: bytes
    ) -> bool:
        """Move the branch to the last of these commits. Return False if any of the work has been cancelled."""
        entries = [entry.proof | {"commit": commit, "gated": bool(entry.spec.gates)} for entry, commit in landed]
        heads = {"start": self.lane.start, "old_head": old_head, "head": landed[-1][1]}
        return bool(self.lease.call("land", bundle, entries=entries, gates=gates, **heads))

    def report(self, entries: Sequence[QueuedWork], doing: str | None) -> bool:
        """Return whether all of these still wait to land."""
        return bool(self.lease.call("report_landing", entries=[entry.proof for entry in entries], doing=doing))

    def reject(self, entry: QueuedWork, outcome: Outcome, output: str | None = None) -> None:
        self.lease.write("reject", entry=entry.proof, output=output, **vars(outcome))

    def published(self, branch: BranchResult) -> None:
        self.lease.write("published", head=self.head, delivery=delivery_json(branch, self.head))


@dataclass(frozen=True)
class Verdicts:
    """Which gates are known to be green or red on which of a lane's commits."""

    record: StoredRun
    lane: str

    def is_green(self, commit: str, gate: str) -> bool | None:
        verdict = self.record.field(f"{commit} {gate}", "lane", self.lane, "verdicts")
        return verdict == "green" if verdict else None

    def note(self, commit: str, gate: str, *, green: bool) -> None:
        verdicts = self.record.key("lane", self.lane, "verdicts")
        self.record.ledger.redis.hset(verdicts, f"{commit} {gate}", "green" if green else "red")
