"""A branch's merge queue, as the ledger gives it to a worker."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from inspan_core.job.spec import Spec
from inspan_core.ledger.lease import Lease
from inspan_core.ledger.versions import decline
from inspan_core.run.branch import Branch
from inspan_core.run.gate import Gate
from inspan_core.run.reason import Reason
from inspan_core.run.record import UnknownField
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.trial import BaseGate, TrialFailure, TrialPlan
from inspan_core.run.work import WorkNotes

Row = Mapping[str, Any]
TrialState = Literal["waiting", "running", "green", "red"]


@dataclass(frozen=True)
class QueuedWork:
    """Finished work that waits to land."""

    spec: Spec
    commit: str
    start: str
    parents: list[str]
    message: str
    merged_by_rule: list[str]
    since_ms: int
    """When its workstream first came to the queue."""
    reason: Reason | None
    """What it waits for, other than a trial."""
    has_to_mend: bool = False
    """Whether a changed gate is red on the branch, and it is this work's job to turn that green."""

    def to_argument(self) -> dict[str, str]:
        return {"id": self.spec.id, "work": self.commit}


@dataclass(frozen=True)
class Repair:
    """A workstream that went back for a conflict, and has not landed since."""

    id: str
    files: list[str]
    since_ms: int
    is_held: bool


@dataclass(frozen=True)
class StoredTrial:
    number: int
    plan: TrialPlan
    works: tuple[str, ...]
    """Those of its workstreams that have not landed."""
    state: TrialState
    age_s: float
    failure: TrialFailure | None
    place: int | None
    """Of its last gate run."""
    was_crowded: bool


@dataclass(frozen=True, kw_only=True)
class Batch:
    lease: Lease
    alerts: int
    branch: Branch
    settings: RunSettings
    head: str
    queued: list[QueuedWork]
    repairs: list[Repair]
    trials: list[StoredTrial]
    """The oldest first."""

    landed_gates: list[Gate]
    contested_gates: frozenset[Gate]
    head_gates: list[Gate]
    """Those that passed when the head landed."""
    base_gates: list[BaseGate]
    red_base: list[int]
    """The places of the gate runs that agents are told of."""

    slots: int
    trial_s: float | None
    has_agents: bool
    has_other_branches: bool
    waits_for_other_branch: bool
    crowded_greens: int
    crowded_reds: int
    takes_turns: bool
    flaky_signs: frozenset[str]
    began_green: bool
    green_age_s: float
    rejected_signs: Mapping[str, str]
    is_stopped: bool
    is_to_be_pushed: bool
    is_only_base: bool

    @classmethod
    def take(
        cls, lease: Lease, *, is_leaving: bool = False, handled: "Batch | None" = None, again_s: float | None = None
    ) -> Self | None:
        """Take the branch's lease with all that waits there. With nothing new, or `is_leaving`, give the lease up.

        `handled` is the last batch, which may want another look in `again_s`. Work that only a newer inspan can read
        is given back, and Declined is raised.
        """
        reply = lease.holder.call(
            "next_batch",
            lease=lease.proof,
            is_leaving=is_leaving,
            handled=handled and handled.alerts,
            again_ms=None if again_s is None else round(again_s * 1000),
        )
        if not reply:
            return None
        try:
            return cls._read(lease, reply)
        except UnknownField as unknown:
            decline(lease, unknown)

    @classmethod
    def _read(cls, lease: Lease, reply: Row) -> Self:
        branch, run = Branch.from_json(reply["branch"], strictly=True), reply["run"]
        return cls(
            lease=lease,
            alerts=int(reply["alerts"]),
            branch=branch,
            settings=RunSettings.from_json(run["settings"], strictly=True),
            head=reply.get("head", branch.start),
            queued=[_queued_work(row) for row in reply["queued"]],
            repairs=[_repair(row) for row in reply["repairs"]],
            trials=[_trial(row) for row in reply["trials"]],
            landed_gates=[Gate.from_stored(text) for text in sorted(reply["gates"])],
            contested_gates=frozenset(map(Gate.from_stored, reply["contested_gates"])),
            head_gates=[Gate.from_stored(text) for text in json.loads(reply.get("head_gates", "[]"))],
            base_gates=[BaseGate.from_json(text, strictly=True) for text in sorted(reply["base_gates"])],
            red_base=[int(place) for place in reply.get("red_base", "").split()],
            slots=reply["slots"],
            trial_s=int(reply["trial_ms"]) / 1000 if "trial_ms" in reply else None,
            has_agents=int(reply.get("active", 0)) > 0,
            has_other_branches=int(run["branches"]) > 1,
            waits_for_other_branch=reply["waits_for_other_branch"],
            crowded_greens=int(run.get("crowded_greens", 0)),
            crowded_reds=int(run.get("crowded_reds", 0)),
            takes_turns="takes_turns" in run,
            flaky_signs=frozenset(reply["flaky_signs"]),
            began_green="began_green" in reply,
            green_age_s=reply["green_age_ms"] / 1000,
            rejected_signs=reply["rejected_signs"],
            is_stopped="stopped" in reply,
            is_to_be_pushed="publish" in reply,
            is_only_base="only_base" in run,
        )


def _queued_work(row: Row) -> QueuedWork:
    return QueuedWork(
        spec=Spec.from_stored(row["spec"]),
        commit=row["work"],
        start=row["start"],
        parents=row["parents"].split(),
        message=row["message"],
        merged_by_rule=WorkNotes.from_json(row.get("work_notes", "{}")).merged_by_rule,
        since_ms=int(row["queued"]),
        reason=Reason(row["reason_code"], row["reason"]) if "reason" in row else None,
        has_to_mend="mends" in row,
    )


def _repair(row: Row) -> Repair:
    return Repair(row["id"], json.loads(row["files"]), int(row["queued"]), row.get("reason_code") == "gate_red_on_base")


def _trial(row: Row) -> StoredTrial:
    return StoredTrial(
        number=int(row["number"]),
        plan=TrialPlan.from_json(row["plan"], strictly=True),
        works=tuple(row["works"].split()),
        state=row["state"],
        age_s=row["age_ms"] / 1000,
        failure=TrialFailure.from_json(row["failure"], strictly=True) if "failure" in row else None,
        place=int(row["place"]) if "place" in row else None,
        was_crowded=row["was_crowded"],
    )
