"""All that one change does to a run, as the ledger takes it. lua/changes.lua makes it in one step."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from inspan_core.ledger.attempt_store import work_argument
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.lease import new_token
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.reason import Reason
from inspan_core.run.work import Work

Fields = dict[str, Any]
"""Of a hash in lua/schema.lua. False deletes one."""


class Stale(Exception):
    """The run is no longer as it was when the change was planned. Nothing has been changed."""


@dataclass
class Amendment:
    record: StoredRun
    revision: int | None = None
    """Of the outline that it was planned on, if any."""
    token: str = field(default_factory=new_token)
    """So that a repeat of the call is known."""

    fields: Fields = field(default_factory=dict)
    memos: dict[str, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    """Of the job, under which the run is found from now on."""
    new_rows: list[dict[str, Any]] = field(default_factory=list)
    """As job/rows.py makes them."""
    base_gates: list[dict[str, Any]] = field(default_factory=list)
    """Rows whose gates are to be run on their base."""

    _job: str | None = None
    _files: dict[str, str] = field(default_factory=dict)
    _bundles: dict[str, str] = field(default_factory=dict)
    _blobs: list[Blob] = field(default_factory=list)
    _expected: list[dict[str, Any]] = field(default_factory=list)
    _branches: list[dict[str, Any]] = field(default_factory=list)
    _rows: dict[str, Fields] = field(default_factory=dict)
    _steps: list[dict[str, Any]] = field(default_factory=list)
    _retry: dict[str, Any] | None = None

    @property
    def moved(self) -> set[str]:
        """The workstreams that it adds, opens or drops by name."""
        return {row["id"] for row in [*self._steps, *self.new_rows]}

    def expect(self, kind: Literal["ws", "branch"], name: str | int, field_name: str, value: str | None) -> None:
        """Make nothing of it unless this field still has this value."""
        self._expected.append({"kind": kind, "id": name, "field": field_name, "value": value or ""})

    def store_job(self, job: bytes) -> None:
        self._job = self._keep(job)

    def store_files(self, files: Mapping[str, bytes]) -> None:
        self._files |= {path: self._keep(content) for path, content in files.items()}

    def users_clone(self, name: str) -> bytes:
        """Return one that the run has, or is about to have."""
        return next((blob.content for blob in self._blobs if blob.name == name), b"") or self.record.blobs.users_clone(
            name
        )

    def store_bundle(self, commit: str, bundle: bytes) -> None:
        self._bundles[commit] = self._keep(bundle)

    def change_branch(self, number: int, fields: Fields, gates: Sequence[str] | None, *, is_outdated: bool) -> None:
        """`gates` are all that its workstreams now have. `is_outdated` says that its trials no longer hold."""
        self._branches.append({"number": number, "fields": fields, "gates": gates, "is_outdated": is_outdated})

    def change_row(self, name: str, fields: Fields) -> None:
        self._rows.setdefault(name, {}).update(fields)

    def add_dependant(self, name: str, dependant: str, stored: Sequence[str]) -> None:
        """`stored` are those that the outline has for it."""
        earlier = self._rows.get(name, {}).get("dependants") or " ".join(stored)
        self.change_row(name, {"dependants": f"{earlier} {dependant}".strip()})

    def open(self, name: str) -> None:
        """Have a workstream go on from where it stopped."""
        self._step("open", name)

    def redo(self, name: str, note: str | None, *, is_new_task: bool = False) -> None:
        """Have its agent work again, whatever its state."""
        self._step("redo", name, note=note, is_new_task=is_new_task)

    def put(self, name: str, work: Work, *, is_finished: bool = True) -> None:
        """Give it this work: to land, or for its agent to finish."""
        self._step("put", name, work=work_argument(work, self._keep(work.bundle)), is_finished=is_finished)

    def requeue(self, name: str) -> None:
        """Have finished work that the merge queue has sent back tried again, with no agent."""
        self._step("requeue", name)

    def recheck(self, name: str) -> None:
        """Have the gates of an answer run again, if it is done or a gate has refused it. One that runs ends first."""
        self._step("recheck", name)

    def drop(self, name: str, reason: Reason) -> None:
        self._step("drop", name, reason=asdict(reason))

    def retry(self, names: Sequence[str] | None = None, note: str | None = None) -> None:
        """Go on with what is not done, of these workstreams or of all. Only they are given the note."""
        self._retry = {"ids": names, "note": note}

    def commit(self) -> int:
        """Return how many workstreams will run again. Raise Stale if it has to be planned anew."""
        ledger, run = self.record.ledger, self.record.id
        reply = BlobStore.of_run(ledger, run).commit(
            ledger.call,
            "change",
            self._blobs,
            run=run,
            token=self.token,
            revision=self.revision,
            expected=self._expected,
            fields=self.fields,
            memos=self.memos,
            job=self._job,
            names=self.names,
            files=self._files,
            bundles=self._bundles,
            branches=self._branches,
            rows=[{"id": name, "fields": fields} for name, fields in self._rows.items()],
            new_rows=self.new_rows,
            base_gates=self.base_gates,
            steps=self._steps,
            retry=self._retry,
        )
        if not reply:
            raise self.record.pruned()
        if "is_stale" in reply:
            raise Stale
        return int(reply["opened"])

    def _step(self, kind: str, name: str, **arguments: Any) -> None:
        self._steps.append({"kind": kind, "id": name, **arguments})

    def _keep(self, content: bytes) -> str:
        self._blobs.append(Blob.of(content))
        return self._blobs[-1].name
