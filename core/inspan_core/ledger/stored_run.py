"""One run in the ledger, as producers create, read and steer it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from inspan_core.errors import InputError, choose_from, suggest
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.lease import new_token
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.ledger.run_view import RunView
from inspan_core.run.branch import Branch
from inspan_core.run.event import Event, EventKind
from inspan_core.run.reason import ReasonCode
from inspan_core.run.results import BranchResult
from inspan_core.run.trial import BaseFinding
from inspan_core.run.work import WorkNotes

ALL_RUNS = key("runs", "all")
EVENTS_AT_ONCE = 1000
MOST_NOTE_CHARACTERS = 100_000

EventStream = Literal["events", "states"]
"""All events; or only moves, incidents and warnings, without what agents and commands printed."""


class Overtaken(Exception):
    """Another run of the same job was queued at the same moment."""


@dataclass(frozen=True)
class Wishes:
    """What a user may change about a run without changing its work. None leaves a thing as it is."""

    push: bool | None = None
    pr: Literal["", "ready", "draft"] | None = None
    publisher: Literal["client", "worker"] | None = None
    slots: int | None = None
    budget: float | None = None

    def to_fields(self) -> dict[str, Any]:
        return vars(self) | {"push": None if self.push is None else int(self.push)}


@dataclass(frozen=True)
class StoredRun:
    ledger: Ledger
    id: str

    @classmethod
    def find(cls, ledger: Ledger, run: str) -> Self:
        if ledger.redis.exists(key("run", run, "ids")):
            return cls(ledger, run)
        recent = [name.decode() for name in ledger.redis.zrevrange(ALL_RUNS, 0, 50)]
        if not recent:
            raise InputError("There is no run yet. Start one with `inspan run JOB`.")
        raise InputError(f"There is no run {run!r}. {suggest(run, recent)}")

    @classmethod
    def all(cls, ledger: Ledger) -> list[Self]:
        return [cls(ledger, name.decode()) for name in ledger.redis.zrange(ALL_RUNS, 0, -1)]

    @property
    def blobs(self) -> RunBlobs:
        return RunBlobs(self.ledger, self.id)

    def key(self, *parts: str | int) -> str:
        return key("run", self.id, *parts)

    def create(
        self,
        names: Sequence[str],
        job: bytes,
        fields: Mapping[str, Any],
        branches: Sequence[Branch],
        workstreams: Sequence[Mapping[str, Any]],
        files: Mapping[str, bytes],
        last_runs: Mapping[str, str] | None = None,
    ) -> bool:
        """Queue the run, as the last of the job with these `names`. Return False if another has its id.

        Raise Overtaken if the job's `last_runs` are no longer those.
        """
        job_blob, blobs = Blob.of(job), {path: Blob.of(content) for path, content in files.items()}
        reply = BlobStore.of_run(self.ledger, self.id).commit(
            self._call,
            "submit",
            [job_blob, *blobs.values()],
            token=new_token(),
            names=names,
            last_runs=dict(last_runs or {}),
            job=job_blob.name,
            fields=fields,
            branches=[branch.to_json() for branch in branches],
            workstreams=workstreams,
            files={path: blob.name for path, blob in blobs.items()},
        )
        if reply == "overtaken":
            raise Overtaken
        return bool(reply == "queued")

    def read(self, workstreams: Sequence[str] | None = None) -> RunView:
        """Read the run with all of its workstreams, or only these."""
        return self.view_of(self._call("read", ids=workstreams))

    def view_of(self, reply: Any) -> RunView:
        if not reply:
            raise self.pruned()
        return RunView.of(self.id, reply, self.signed() if reply["branches"] else {})

    def pruned(self) -> InputError:
        return InputError(
            f"The run {self.id} has been pruned, or Redis has lost it. "
            "Workers keep the work of a lost run, and their logs say where."
        )

    def memos(self) -> dict[str, str]:
        return self._hash("memos")

    def state(self) -> str:
        return self.field("state") or "pruned"

    def field(self, name: str) -> str:
        """Return a field of the run; empty if there is none."""
        return self.ledger.field(self.key(), name)

    def work_notes(self, workstream: str) -> WorkNotes:
        return WorkNotes.from_json(self.ledger.field(self.key("ws", workstream), "work_notes") or "{}")

    def resolve(self, prefix: str) -> str:
        """Return the id of the workstream that has this id, or else of the only one whose id starts so."""
        if self.ledger.redis.exists(self.key("ws", prefix)):
            return prefix
        ids: list[str] = [name.decode() for name in self.ledger.redis.lrange(self.key("ids"), 0, -1)]
        chores = set(self.field("chores").split())  # most of which are never shown
        matches = [name for name in ids if prefix and name.startswith(prefix)]
        matches = [name for name in matches if name not in chores] or matches
        if not matches:
            shown = [name for name in ids if name not in chores]
            raise InputError(f"The run {self.id} has no workstream {prefix!r}. {suggest(prefix, shown)}")
        if len(matches) > 1:
            raise InputError(f"{len(matches)} workstreams of {self.id} start with {prefix!r}. {choose_from(matches)}")
        return matches[0]

    def require(self, workstream: str | None) -> list[str] | None:
        """Resolve a workstream, and return it as the `ids` of an operation."""
        return None if workstream is None else [self.resolve(workstream)]

    def events(self, after: str = "0", *, stream: EventStream = "events", block_s: float = 0) -> list[Event]:
        block_ms = round(block_s * 1000) or None
        replies = self.ledger.redis.xread({self.key(stream): after}, count=EVENTS_AT_ONCE, block=block_ms)
        if not replies:
            return []
        [(_, entries)] = replies
        return [event_of(entry_id, fields) for entry_id, fields in entries]

    def backends(self) -> dict[str, bool]:
        """Return the backends of a running run, and for each whether the run has a worker of its own for it."""
        return dict(self._call("backends"))

    def has_ready(self, backend: str) -> bool:
        return bool(self.ledger.redis.exists(key("ready", backend, self.id)))

    def awaited_backends(self) -> set[str]:
        """Return those whose workers a trial waits for, since others could not run it."""
        return set(self._call("awaited_backends"))

    def declined_by(self) -> set[str]:
        """Return the workers that have met a field of this run that they do not know."""
        return {name.decode() for name in self.ledger.redis.smembers(self.key("declined"))}

    def signed(self) -> dict[str, str]:
        return self._hash("signed")

    def cancel(self, workstream: str | None, why: str) -> None:
        self._call("cancel", ids=self.require(workstream), text=why)

    def tell(self, workstream: str, text: str) -> None:
        workstream = self.resolve(workstream)
        state = self._call("tell", id=workstream, text=require_note(text))
        if not state:
            return
        problem = f"{workstream} is {state}, so no agent is there to hear it."
        raise InputError(f"{problem} Use `inspan retry {self.id} {workstream} --note TEXT`.")

    def approve(self, workstream: str) -> bool:
        """Let the run gain the workstreams that this one has planned. Return whether there are any."""
        return bool(self._call("approve", id=workstream))

    def base_findings(self) -> list[BaseFinding]:
        """Return what a run of `check --gate` has found."""
        found: list[BaseFinding] = []
        for number in range(1, int(self.field("branches")) + 1):
            stored = json.loads(self.ledger.field(self.key("branch", number), "findings") or "[]")
            found += map(BaseFinding.from_dict, stored)
        return found

    def assign_local_worker(self, worker: str, backends: Sequence[str]) -> None:
        self._call("assign_local_worker", worker=worker, backends=backends)

    def record_local_worker_pid(self, pid: int) -> None:
        self._call("record_local_worker_pid", pid=pid)

    def record_signed(self, commit: str, twin: str) -> None:
        self._call("record_signed", commit=commit, twin=twin)

    def record_fetched(self, workstream: str, commit: str) -> None:
        self._call("record_fetched", id=workstream, commit=commit)

    def record_delivery(self, branch_number: int, result: BranchResult, head: str) -> None:
        self._call("record_delivery", branch=branch_number, delivery=result.to_stored(head))

    def record_waited_for(self) -> None:
        self._call("record_waited_for")

    def delete(self, revision: int | None = None) -> bool:
        """Remove a run that has ended, with all of its work; unless it has been changed since `revision`."""
        return bool(self._call("delete", revision=revision))

    def _hash(self, name: str) -> dict[str, str]:
        return {field.decode(): value.decode() for field, value in self.ledger.redis.hgetall(self.key(name)).items()}

    def _call(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        return self.ledger.call(operation, *binary, run=self.id, **arguments)


def last_runs(ledger: Ledger, names: Sequence[str]) -> dict[str, str]:
    """Return the last run of a job under each of its names; empty where there is none."""
    found = ledger.redis.hmget(key("jobs"), names)
    return {name: run.decode() if run else "" for name, run in zip(names, found, strict=True)}


def require_note(text: str) -> str:
    if not text.strip() or len(text) > MOST_NOTE_CHARACTERS:
        raise InputError(f"A note has 1 to {MOST_NOTE_CHARACTERS:,} characters.")
    return text


def event_of(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Event:
    code = fields.get(b"code")
    return Event(
        id=entry_id.decode(),
        kind=cast(EventKind, fields[b"kind"].decode()),
        workstream=fields[b"ws"].decode(),
        text=fields[b"text"].decode(),
        state=fields[b"state"].decode(),
        reason_code=cast(ReasonCode, code.decode()) if code else None,
        trial=int(fields[b"trial"]) if b"trial" in fields else None,
        workstreams=tuple(fields.get(b"works", b"").decode().split()),
    )
