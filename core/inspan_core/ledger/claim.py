"""One attempt in the ledger: its claim, its news and its end."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from inspan_core.job.spec import Spec
from inspan_core.ledger.lease import Lease, Leaseholder, new_token
from inspan_core.run.branch import Branch
from inspan_core.run.outcome import Outcome
from inspan_core.run.run_settings import RunSettings


@dataclass(frozen=True)
class Need:
    id: str
    answer: str
    facts: list[str]
    repo: str | None
    landed_on: str | None
    tips: list[str]
    """The commits that hold its work, and that of its own needs."""


@dataclass(frozen=True)
class Work:
    """What a workstream has made so far, as one commit."""

    commit: str | None
    """None where nothing has changed."""
    start: str
    """What it is compared with: its parent, or the merge of its parents."""
    parents: list[str]
    message: str = ""
    bundle: bytes = b""


@dataclass
class News:
    """What has happened since the last report."""

    entries: list[tuple[str, str]] = field(default_factory=list)
    doing: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    subscription: bool = False
    unpriced: int = 0
    """The change in the number of model calls whose cost is unknown."""


@dataclass(frozen=True)
class Claim:
    lease: Lease
    backend: str
    spec: Spec
    number: int
    terms: RunSettings
    needs: list[Need]
    has_dependants: bool
    lane: Branch | None
    lane_id: str | None
    head: str
    earlier: Work | None
    feedback: str
    note: str
    budgeted: bool
    has_conversation: bool
    finished: tuple[str, Any] | None
    """The answer and output of an agent that was done when its worker went: only the gate is left."""
    limited: int
    """How many attempts in a row have met a rate limit and got nowhere."""

    @classmethod
    def take(
        cls,
        holder: Leaseholder,
        backend: str,
        run: str | None = None,
        *,
        is_woken: bool = True,
        rivals: Sequence[str] = (),
    ) -> Self | None:
        """Claim the best ready workstream for a backend: of any run, or of the one that this worker attends.

        A slot that Celery has not woken takes a wake-up off the backend's queue itself, unless one waits in `rivals`,
        its worker's other queues.
        """
        token = new_token()
        data = holder.ledger.call(
            "claim", backend=backend, run=run, token=token, is_woken=is_woken, rivals=rivals, **holder.terms
        )
        if not data:
            return None
        lane = Branch.from_json(data["line"]["lane"]) if "line" in data else None
        return cls(
            lease=Lease(holder, data["run"], "ws", data["id"], token),
            backend=backend,
            spec=Spec.model_validate_json(data["spec"]),
            number=int(data["starts"]),
            terms=RunSettings.from_json(data["terms"]),
            needs=[_need(need) for need in data["needs"]],
            has_dependants=data["awaited"],
            lane=lane,
            lane_id=data.get("lane"),
            head=data["line"].get("head", lane.start) if lane else "",
            earlier=Work(data["work"], data["start"], data["parents"].split()) if "work" in data else None,
            feedback=data.get("feedback", ""),
            note=data.get("note", ""),
            budgeted="budget" in data,
            has_conversation=data.get("spoke_to") == backend,
            finished=tuple(json.loads(data["finished"])) if "finished" in data else None,
            limited=int(data.get("limited", 0)),
        )

    def conversation(self) -> bytes | None:
        if not self.has_conversation:
            return None
        return bytes(self.lease.holder.ledger.redis.hget(self.lease.record.key("conversations"), self.spec.id))

    def report(self, news: News) -> str | None:
        """Return which limit on spending has been reached, if any."""
        overspent: str | None = self.lease.write("report", news=vars(news), token=new_token()).get("overspent")
        return overspent

    def checkpoint(
        self, work: Work | None, conversation: bytes | None, finished: tuple[str, Any] | None = None
    ) -> None:
        self._keep("checkpoint", work, conversation, finished=finished and json.dumps(finished))

    def save_step(self, step: str, output: str, work: Work | None, conversation: bytes | None) -> None:
        self._keep("save_step", work, conversation, step=step, output=output)

    def finished_steps(self) -> dict[str, str]:
        found = self.lease.holder.ledger.redis.hscan_iter(self.lease.record.key("ws", self.spec.id), "step:*")
        return {name.decode().removeprefix("step:"): output.decode() for name, output in found}

    def propose(self, growth: dict[str, Any]) -> None:
        """Store the workstreams and fields that the run gains if this workstream becomes done."""
        self.annotate(growth=json.dumps(growth))

    def annotate(self, **fields: str) -> None:
        """Store something with the workstream, which a later attempt can `recall`."""
        self.lease.write("annotate", fields=fields)

    def recall(self, field: str) -> str:
        return self.lease.record.field(field, "ws", self.spec.id)

    def finish(
        self,
        outcome: Outcome,
        news: News,
        *,
        work: Work | None = None,
        conversation: bytes | None = None,
        answer: str | None = None,
        output: Any = None,
        progressed: bool = False,
    ) -> None:
        """End the attempt. What is given as None stays as an earlier attempt left it."""
        self._keep(
            "finish",
            work,
            conversation,
            news=vars(news),
            answer=answer,
            progressed=progressed,
            output=None if output is None else json.dumps(output),
            tips=" ".join(self.tips()),
            **vars(outcome),
        )

    def tips(self, *, elsewhere: bool = False) -> list[str]:
        """Return the commits of the needs in this repository; `elsewhere` leaves out those on this branch."""
        near = [need for need in self.needs if self.lane and need.repo == self.lane.source.key]
        return list(
            dict.fromkeys(
                tip for need in near if not (elsewhere and need.landed_on == self.lane_id) for tip in need.tips
            )
        )

    def _keep(self, operation: str, work: Work | None, conversation: bytes | None, **arguments: Any) -> None:
        stored = work and vars(work) | {"parents": " ".join(work.parents), "bundle": None}
        spoke_to = self.backend if conversation else None
        bundle = work.bundle if work else b""
        self.lease.write(operation, bundle, conversation or b"", work=stored, spoke_to=spoke_to, **arguments)


def _need(data: dict[str, Any]) -> Need:
    tips, landed_on = data.get("tips", "").split(), data["lane"] if "commit" in data else None
    return Need(data["id"], data.get("answer", ""), list(data["facts"]), data.get("repo"), landed_on, tips)
