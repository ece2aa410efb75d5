"""What an attempt writes to the ledger, and reads back from earlier ones."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.lease import Lease, new_token
from inspan_core.ledger.ledger import key
from inspan_core.ledger.news import News
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.work import Work


@dataclass(frozen=True)
class Checkpoint:
    """What is None stays as it was stored before."""

    work: Work | None = None
    conversation: bytes | None = None


@dataclass(frozen=True)
class LastWords:
    """What an agent ended with."""

    answer: str = ""
    output: Any = None
    """The answer as data."""


@dataclass(frozen=True)
class AttemptStore:
    """Each write raises LeaseLost if the work has gone to another worker."""

    lease: Lease

    def report(self, news: News) -> Reason | None:
        """Return which limit on spending has been reached, if any."""
        overspent = self.lease.write("report", news=news.to_argument(), token=new_token()).get("overspent")
        return Reason(**overspent) if overspent else None

    def checkpoint(
        self, checkpoint: Checkpoint, *, finished: LastWords | None = None, saved: Mapping[str, str] | None = None
    ) -> None:
        """`finished` says that the agent is done. `saved` is as for `save`, and is stored in the same call."""
        last_words = json.dumps([finished.answer, finished.output]) if finished else None
        self._commit("checkpoint", checkpoint, finished=last_words, saved=saved)

    def save(self, name: str, value: str) -> None:
        """Leave something for a later attempt to `load`."""
        self.lease.write("checkpoint", saved={name: value})

    def load(self, name: str) -> str:
        return self.lease.ledger.field(self._key, f"saved:{name}")

    def load_all(self, prefix: str) -> dict[str, str]:
        """Return what is saved under names with this prefix, by the rest of each name."""
        start = f"saved:{prefix}"
        found = self.lease.ledger.redis.hscan_iter(self._key, f"{start}*")
        return {name.decode().removeprefix(start): value.decode() for name, value in found}

    def is_forgotten(self, number: int) -> bool:
        """Whether Redis has lost the start of this attempt, or its whole run."""
        return int(self.lease.ledger.field(self._key, "starts") or 0) < number

    def propose(self, workstreams: Sequence[Mapping[str, Any]], run_fields: Mapping[str, str | int]) -> None:
        """Store the workstreams and fields that the run gains if this workstream becomes done."""
        self.lease.write("propose", additions=json.dumps({"workstreams": workstreams, "fields": run_fields}))

    def finish(
        self,
        outcome: Outcome,
        news: News,
        checkpoint: Checkpoint = Checkpoint(),
        last_words: LastWords = LastWords(),
        *,
        tips: Sequence[str] = (),
        has_spent: bool = False,
    ) -> None:
        """End the attempt. `tips` are the commits of its needs, for its own dependants to build on."""
        self._commit(
            "finish",
            checkpoint,
            outcome=asdict(outcome),
            news=news.to_argument(),
            answer=last_words.answer or None,
            output=None if last_words.output is None else json.dumps(last_words.output),
            tips=" ".join(tips),
            has_spent=has_spent,
        )

    @property
    def _key(self) -> str:
        return key("run", self.lease.run, "ws", self.lease.id)

    def _commit(self, operation: str, checkpoint: Checkpoint, **arguments: Any) -> None:
        blobs = []
        if work := checkpoint.work:
            if work.commit:
                blobs.append(Blob.of(work.bundle))
            arguments["work"] = work_argument(work, blobs[-1].name if blobs else None)
        if checkpoint.conversation:
            blobs.append(Blob.of(checkpoint.conversation))
            arguments["conversation"] = blobs[-1].name
        BlobStore.of_lease(self.lease).commit(self.lease.write, operation, blobs, **arguments)


def work_argument(work: Work, bundle: str | None) -> dict[str, str | None]:
    """`bundle` is the name of its blob."""
    return {
        "commit": work.commit,
        "bundle": bundle,
        "tree": work.tree,
        "start": work.start,
        "parents": " ".join(work.parents),
        "message": work.message,
        "notes": work.notes.to_json(),
    }
