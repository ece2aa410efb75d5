"""One run in the ledger, as producers read and steer it."""

import io
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import IO, Any, Self

from inspan_core.errors import InputError, suggest
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.run.branch import Branch
from inspan_core.run.event import Event
from inspan_core.run.results import ENDED, BranchResult, RunResult, WorkstreamResult
from inspan_core.run.run_settings import RunSettings
from inspan_core.urls import without_password

EVENTS_AT_ONCE = 1000
MOST_NOTE_CHARACTERS = 100_000


@dataclass
class RunView:
    """A run at one moment."""

    result: RunResult
    lanes: list[Branch]
    heads: list[str | None]
    """The head of each lane as workers know it, before any signing."""
    terms: RunSettings
    push: bool
    pr: str
    """Empty, `ready` or `draft`."""
    cursor: str
    """The last event that it reflects."""
    rows: dict[str, dict[str, Any]]

    def lane_of(self, workstream: str) -> Branch | None:
        number = self.rows[workstream].get("lane")
        return self.lanes[int(number) - 1] if number else None


@dataclass(frozen=True)
class StoredRun:
    ledger: Ledger
    id: str

    @classmethod
    def find(cls, ledger: Ledger, run: str | None) -> Self:
        """Return the run with this id, or else the latest."""
        if run and ledger.redis.exists(key("run", run, "ids")):
            return cls(ledger, run)
        recent = [name.decode() for name in ledger.redis.zrevrange(key("runs"), 0, 50)]
        if not recent:
            raise InputError("There is no run yet. Start one with `inspan run JOB`.")
        if run:
            raise InputError(f"There is no run {run!r}. {suggest(run, recent)}")
        return cls(ledger, recent[0])

    @classmethod
    def all(cls, ledger: Ledger) -> list[Self]:
        return [cls(ledger, name.decode()) for name in ledger.redis.zrange(key("runs"), 0, -1)]

    @classmethod
    def last_of(cls, ledger: Ledger, fingerprint: str) -> Self | None:
        run = ledger.redis.hget(key("jobs"), fingerprint)
        return cls(ledger, run.decode()) if run else None

    def key(self, *parts: str | int) -> str:
        return key("run", self.id, *parts)

    def create(
        self,
        fingerprint: str,
        fields: Mapping[str, Any],
        lanes: Sequence[Branch],
        workstreams: Sequence[Mapping[str, Any]],
        files: Mapping[str, bytes],
    ) -> bool:
        """Queue the run. Return False if another has its id."""
        described: dict[str, Any] = {
            "lanes": [lane.to_json() for lane in lanes],
            "workstreams": workstreams,
            "files": list(files),
        }
        described["token"] = secrets.token_hex(8)
        return bool(
            self.ledger.call(
                "submit", *files.values(), run=self.id, fingerprint=fingerprint, fields=fields, **described
            )
        )

    def read(self, workstreams: Sequence[str] | None = None) -> RunView:
        """Read the run with all of its workstreams, or only these."""
        data = self.ledger.call("read", run=self.id, ids=workstreams)
        if not data:
            raise InputError(f"The run {self.id} has been pruned.")
        run, rows = data["run"], {row["id"]: row for row in data["rows"]}
        lanes = [Branch.from_json(lane["lane"]) for lane in data["lanes"]]
        signed = self.signed() if lanes else {}
        results = [_workstream(row, lanes, signed) for row in rows.values()]
        for result in results:
            if result.state == "waiting" and not result.reason:
                unmet = [need for need in result.needs if rows.get(need, {}).get("state") != "done"]
                result.reason = f"it needs {', '.join(unmet[:5])}{', ...' if unmet[5:] else ''}"
            elif result.state == "landing" and not result.reason:
                result.reason = result.doing or f"it waits in the merge queue of {result.branch}"
        spenders = [row for row in rows.values() if "starts" in row and (row["state"] in ENDED or "tokens" in row)]
        priced = "cost" in run and all(_cost(row) is not None for row in spenders)
        summary = RunResult(
            run=self.id,
            state=run["state"],
            cost_usd=round(float(run["cost"]), 6) if priced else None,
            known_cost_usd=round(float(run.get("cost", 0)), 6),
            created_at=int(run["created"]) / 1000,
            ended_at=_seconds(run.get("ended")),
            unfit=any("unfit" in row for row in rows.values()),
            workstreams=results,
            branches=[_branch(lane, stored, signed) for lane, stored in zip(lanes, data["lanes"], strict=True)],
        )
        terms = RunSettings.from_json(run["terms"])
        heads = [lane.get("head") for lane in data["lanes"]]
        return RunView(summary, lanes, heads, terms, run.get("push") == "1", run.get("pr", ""), data["cursor"], rows)

    def state(self) -> str:
        return self.field("state") or "pruned"

    def require(self, workstream: str | None) -> list[str] | None:
        """Check that a workstream exists, and return it as the `ids` of an operation."""
        if workstream is None:
            return None
        if not self.ledger.redis.exists(self.key("ws", workstream)):
            ids = [name.decode() for name in self.ledger.redis.lrange(self.key("ids"), 0, -1)]
            raise InputError(f"The run {self.id} has no workstream {workstream!r}. {suggest(workstream, ids)}")
        return [workstream]

    def events(self, after: str = "0", *, block_s: float = 0) -> list[Event]:
        block_ms = round(block_s * 1000) or None
        streams = self.ledger.redis.xread({self.key("events"): after}, count=EVENTS_AT_ONCE, block=block_ms)
        return [
            Event(at.decode(), *(fields[name].decode() for name in (b"kind", b"ws", b"text", b"state")))
            for _, entries in streams
            for at, fields in entries
        ]

    def cancel(self, workstream: str | None, reason: str) -> None:
        self.ledger.call("cancel", run=self.id, ids=self.require(workstream), reason=reason)

    def retry(self, workstream: str | None, note: str | None) -> int:
        """Return how many workstreams will run again."""
        return int(self.ledger.call("retry", run=self.id, ids=self.require(workstream), note=note))

    def tell(self, workstream: str, text: str) -> None:
        self.require(workstream)
        if not text.strip() or len(text) > MOST_NOTE_CHARACTERS:
            raise InputError(f"A note has 1 to {MOST_NOTE_CHARACTERS:,} characters.")
        if state := self.ledger.call("tell", run=self.id, id=workstream, text=text):
            retry = "" if state in ("done", "landing") else f" Use `inspan retry {self.id} {workstream} --note TEXT`."
            raise InputError(f"{workstream} is {state}, so no agent is there to hear it.{retry}")

    def approve(self, workstream: str) -> bool:
        """Let the run gain the workstreams that this one has planned. Return whether there are any."""
        return bool(self.ledger.call("approve", run=self.id, id=workstream))

    def set_budget(self, workstream: str | None, budget: float) -> None:
        self.ledger.redis.hset(self.key("ws", workstream) if workstream else self.key(), "budget", budget)

    def amend(self, **fields: str | int | float) -> None:
        self.ledger.redis.hset(self.key(), mapping=fields)

    def field(self, name: str, *within: str) -> str:
        """Return a field of the run, or of one of its other hashes; empty if there is none."""
        return str((self.ledger.redis.hget(self.key(*within), name) or b"").decode())

    def backends(self) -> dict[str, bool]:
        """Return the backends of a running run, and for each whether the run has a worker of its own for it."""
        return dict(self.ledger.call("backends", run=self.id))

    def has_ready(self, backend: str) -> bool:
        return bool(self.ledger.redis.exists(key("ready", backend, self.id)))

    def delete(self) -> bool:
        """Remove a run that has ended, with all of its work."""
        return bool(self.ledger.call("delete", run=self.id))

    def attend(self, worker: str, backends: Sequence[str]) -> None:
        self.ledger.call("attend", run=self.id, worker=worker, backends=backends)

    def bundle(self, commit: str) -> IO[bytes] | None:
        data = self.ledger.redis.hget(self.key("bundles"), commit)
        return io.BytesIO(data) if data else None

    def file(self, repo: str, path: str) -> bytes:
        return bytes(self.ledger.redis.hget(self.key("files"), f"{repo}/{path}"))

    def signed(self) -> dict[str, str]:
        return {old.decode(): new.decode() for old, new in self.ledger.redis.hgetall(self.key("signed")).items()}

    def note_signed(self, twins: Mapping[str, str]) -> None:
        self.ledger.redis.hset(self.key("signed"), mapping=twins)

    def note_fetched(self, workstream: str, commit: str) -> None:
        self.ledger.redis.hset(self.key("ws", workstream), "fetched", commit)

    def note_delivery(self, lane: int, branch: BranchResult, head: str) -> None:
        self.ledger.redis.hset(self.key("lane", lane), "delivery", delivery_json(branch, head))


def delivery_json(branch: BranchResult, head: str) -> str:
    return json.dumps(asdict(branch) | {"head": head})


def _branch(lane: Branch, stored: Mapping[str, str], signed: Mapping[str, str]) -> BranchResult:
    """What is known of a delivery holds only until the branch moves on; a pull request stays."""
    head, delivery = stored.get("head"), json.loads(stored.get("delivery", "{}"))
    current = delivery if delivery.get("head") == head else {"pull_request": delivery.get("pull_request")}
    fixed = {"repo": without_password(lane.source.location), "branch": lane.branch, "start": lane.start}
    return BranchResult(**current | fixed | {"head": signed.get(head or "", head)})


def _workstream(row: Mapping[str, Any], lanes: Sequence[Branch], signed: Mapping[str, str]) -> WorkstreamResult:
    lane = lanes[int(row["lane"]) - 1] if "lane" in row else None
    return WorkstreamResult(
        id=row["id"],
        title=row["title"],
        state=row["state"],
        reason=row.get("reason"),
        backend=row["backend"],
        attempts=int(row.get("starts", 0)),
        repo=without_password(lane.source.location) if lane else None,
        branch=lane.branch if lane else None,
        commit=signed.get(row.get("commit", ""), row.get("commit")),
        gates=json.loads(row["gates"]) if "gates" in row else [],
        verified="verified" in row,
        verified_commit=signed.get(row.get("verified", ""), row.get("verified")),
        answer=row.get("answer"),
        output=json.loads(row["output"]) if "output" in row else None,
        facts=list(row["facts"]),
        cost_usd=_cost(row),
        api_equivalent="subscription" in row,
        incidents=row.get("incidents", "").splitlines(),
        tokens=int(row.get("tokens", 0)),
        needs=row.get("needs", "").split(),
        kept_commit=row.get("work"),
        doing=row.get("doing") if row["state"] in ("running", "landing") else None,
        worker=row.get("worker"),
        started_at=_seconds(row.get("started")),
        ended_at=_seconds(row.get("ended")),
    )


def _cost(row: Mapping[str, Any]) -> float | None:
    return round(float(row["cost"]), 6) if "cost" in row and not int(row.get("unpriced", 0)) else None


def _seconds(milliseconds: str | None) -> float | None:
    return int(milliseconds) / 1000 if milliseconds else None
