"""A workstream as the ledger gives it to a worker."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from inspan_core.job.candidate import Candidate
from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import LastWords
from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.ledger.lease import Lease, Leaseholder, new_token
from inspan_core.ledger.ledger import key
from inspan_core.ledger.versions import Declined, decline
from inspan_core.run.branch import Branch
from inspan_core.run.candidates import Contender, number_of_candidate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.need import Need, NeedReport
from inspan_core.run.record import UnknownField
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.work import Work, WorkNotes

REPORTS_AT_ONCE = 20


@dataclass(frozen=True)
class Claim:
    lease: Lease
    backend: str
    spec: Spec
    settings: RunSettings
    number: int
    """Which attempt this is, from 1."""
    has_budget: bool
    needs: list[Need]
    has_dependants: bool
    has_siblings: bool
    revision: int
    """How often its run has been changed."""

    branch: Branch | None
    branch_number: int | None
    head: str
    red_base: list[GateRun]
    """The runs of its gates that are red on the head."""
    is_branch_due: bool
    """Whether its merge queue wants a look, as when the base is yet to be gated."""

    has_landed: bool
    """Whether earlier work of its own is on the branch."""
    has_to_mend: bool
    """Whether a changed gate is red with that."""
    earlier_work: Work | None
    work_notes: WorkNotes
    has_conversation: bool
    finished: LastWords | None
    """Those of an agent that was done when its attempt was cut short."""
    feedback: str
    note: str
    rate_limits: int
    """How many attempts in a row have ended in a pause and got nowhere."""
    payer: str
    """Who pays for such work on this worker, if the ledger has been told."""

    candidate: str
    """Its number, if this attempt is a candidate's. The lease is then for that, and `spec` is the workstream's."""
    winner: str
    """The number of the candidate whose agent this is, once the workstream has taken over from one."""
    contenders: list[Contender]
    """The smallest diff first, if this attempt is the judge's."""
    told: str
    """What the user has said to those."""

    @classmethod
    def take(
        cls,
        holder: Leaseholder,
        backend: str,
        run: str | None = None,
        *,
        is_woken: bool = True,
        other_queues: Sequence[str] = (),
    ) -> Self | None:
        """Claim the best ready workstream for a backend: of any run, or of the `run` whose own worker this is.

        A slot that Celery has not woken takes a wake-up off the backend's queue itself, unless one waits in its
        worker's `other_queues`. Work that only a newer inspan can read is given back, and Declined is raised.
        """
        token = new_token()
        reply = holder.call(
            "claim", backend=backend, run=run, token=token, is_woken=is_woken, other_queues=other_queues
        )
        if not reply:
            return None
        lease = Lease(holder, reply["run"], "ws", reply["id"], token)
        try:
            return cls._read(lease, backend, reply)
        except UnknownField as unknown:
            decline(lease, unknown)

    @classmethod
    def _read(cls, lease: Lease, backend: str, reply: Mapping[str, Any]) -> Self:
        row = reply["ws"]
        spec = Spec.from_stored(row["spec"])
        if "agent" in row:
            spec = spec.model_copy(update=dict(Candidate.from_stored(row["agent"])))
        branch, branch_number, head, red_base = None, None, "", []
        if "branch" in reply:
            branch = Branch.from_json(reply["branch"]["branch"], strictly=True)
            branch_number = int(row["branch"])
            head = reply["branch"].get("head", branch.start)
            red_base = [GateRuns(lease).at(int(place)) for place in reply["branch"].get("red_base", "").split()]
        notes = WorkNotes.from_json(row.get("work_notes", "{}"), strictly=True)
        return cls(
            lease=lease,
            backend=backend,
            spec=spec,
            settings=RunSettings.from_json(reply["settings"], strictly=True),
            number=int(row["starts"]),
            has_budget=reply["has_budget"],
            needs=[_need(need) for need in reply["needs"]],
            has_dependants=reply["has_dependants"],
            has_siblings=reply["has_siblings"],
            revision=int(reply.get("revision", 0)),
            branch=branch,
            branch_number=branch_number,
            head=head,
            is_branch_due=reply.get("is_branch_due", False),
            red_base=[gate_run for gate_run in red_base if gate_run.gate in spec.gates],
            has_landed="commit" in row,
            has_to_mend="mends" in row,
            earlier_work=_earlier_work(row),
            work_notes=notes.after_landing() if "commit" in row and "work" not in row else notes,
            has_conversation=row.get("conversation_backend") == backend,
            finished=LastWords(*json.loads(row["finished"])) if "finished" in row else None,
            feedback=row.get("feedback", ""),
            note=row.get("note", ""),
            payer=reply.get("payer", ""),
            rate_limits=int(row.get("rate_limits", 0)),
            candidate=number_of_candidate(lease.id),
            winner=row.get("winner", ""),
            contenders=[_contender(contender) for contender in reply.get("contenders", ())],
            told=row.get("told", ""),
        )

    def name_payer(self, payer: str) -> None:
        """Raise Declined if a pause holds that payer up. The claim has then been given back."""
        if payer != self.payer and "is_given_back" in self.lease.write("name_payer", payer=payer):
            raise Declined(f"Leaving {self.lease.run}/{self.spec.id}: its provider is paused")

    def reports(self) -> Iterator[NeedReport]:
        """Yield what its needs have said. Together that may be too much for one reply, which blocks Redis."""
        for start in range(0, len(self.needs), REPORTS_AT_ONCE):
            needs = self.needs[start : start + REPORTS_AT_ONCE]
            pipeline = self.lease.ledger.redis.pipeline(transaction=False)
            for need in needs:
                pipeline.hmget(key("run", self.lease.run, "ws", need.id), ["answer", "work_notes"])
                pipeline.zrange(key("run", self.lease.run, "facts", need.id), 0, -1)
            replies = pipeline.execute()
            for need, (answer, notes), facts in zip(needs, replies[::2], replies[1::2], strict=True):
                whole_work = WorkNotes.from_json(notes.decode()).summary if notes and need.landed_on else ""
                lines = [f"- {fact.decode()}" for fact in facts]
                yield NeedReport(need.id, whole_work or (answer or b"").decode(), "\n".join(lines))

    @property
    def tips(self) -> list[str]:
        """The commits of its needs in this repository."""
        return self._tips_of(self.needs)

    @property
    def tips_elsewhere(self) -> list[str]:
        """Those of them that have not landed on its own branch, and what a merge brings."""
        tips = self._tips_of([need for need in self.needs if need.landed_on != self.branch_number])
        return [*tips, self.spec.merges] if self.spec.merges else tips

    def _tips_of(self, needs: Sequence[Need]) -> list[str]:
        tips = []
        for need in needs:
            if self.branch and need.source == self.branch.source.key:
                tips += need.tips
        return list(dict.fromkeys(tips))


def _earlier_work(row: Mapping[str, Any]) -> Work | None:
    return Work(row["work"], row["start"], row["parents"].split(), row.get("message", "")) if "work" in row else None


def _contender(row: Mapping[str, Any]) -> Contender:
    commit = row["work"] if "may_land" in row else None
    return Contender(row["number"], commit, row.get("start", ""), row.get("output") or row.get("answer", ""))


def _need(row: Mapping[str, Any]) -> Need:
    return Need(
        id=row["id"],
        source=row.get("source"),
        landed_on=int(row["branch"]) if "commit" in row else None,
        tips=row.get("tips", "").split(),
    )
