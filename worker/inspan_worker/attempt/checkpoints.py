"""Saving what an attempt has done, so that another worker can go on from there."""

import threading
import time
from dataclasses import replace
from typing import Any

from inspan_core.errors import InspanError
from inspan_core.ledger.claim import Claim, Work
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import Done
from inspan_worker.held_lease import Stop

MOST_ANSWER_CHARACTERS = 256_000
MOST_CONVERSATION_BYTES = 64 * 1024 * 1024


class Checkpoints:
    """All that goes through here to the ledger is masked."""

    def __init__(self, claim: Claim, journal: AttemptLog, interval_s: float) -> None:
        self.draft: WorkingCopy | None = None
        self.agent: Agent | None = None
        self.answer = ""
        self.output: Any = None
        self._claim, self._journal, self._interval_s = claim, journal, interval_s
        self._work: Work | None = None
        self._conversation: bytes | None = None
        self._tree: str | None = None
        self._lock = threading.Lock()
        self._saved_at = time.monotonic()

    def watch(self) -> None:
        """Call this often while the agent works."""
        self._journal.flush()
        if time.monotonic() - self._saved_at < self._interval_s:
            return
        try:
            with self._lock:
                work, conversation = self._changes()
                if work or conversation:
                    self._claim.checkpoint(work, conversation)
        except (InspanError, OSError) as error:  # the agent is busy with these files, and the next try may do
            self._journal.write("note", f"No checkpoint this time: {error}")
        self._saved_at = time.monotonic()

    def save_step(self, key: str, output: str) -> None:
        with self._lock:
            self._claim.save_step(key, self._journal.mask(output), *self._changes())

    def collect(self, done: Done | None) -> None:
        """Gather what the agent has left, however its turn ended."""
        if done:
            self.answer = self._journal.mask(done.answer)[:MOST_ANSWER_CHARACTERS]
            self.output = self._journal.masker.mask_data(done.structured)
        self._conversation = self._export() or self._conversation
        if self.draft:
            try:
                with self._lock:
                    self.draft.look()
                    self._work = self.draft.work(self.answer, self._journal.masker)
            except (InspanError, OSError) as error:
                self._conversation = None  # which would tell the next attempt of files that it does not have
                raise Stop(self.draft.strand(f"its work could not be saved: {error}")) from None

    def save_finished(self) -> None:
        """Call this before a gate, so that losing the worker now costs no model call."""
        self._claim.checkpoint(self._work, self._conversation, (self.answer, self.output))

    def finish(self, outcome: Outcome) -> Outcome:
        journal = self._journal
        reason, feedback = (text and journal.mask(text) for text in (outcome.reason, outcome.feedback))
        outcome = replace(outcome, reason=reason, feedback=feedback)
        conversation = None if outcome.verdict == "done" else self._conversation
        result = {"answer": self.answer or None, "output": self.output, "progressed": journal.has_spent}
        try:
            self._claim.finish(outcome, journal.take(last=True), work=self._work, conversation=conversation, **result)
        except Unreachable:
            if self.draft and self._work and self._work.commit:
                self.draft.keep_in_cache(self._work.commit)
            raise
        return outcome

    def _changes(self) -> tuple[Work | None, bytes | None]:
        """Return the files and the conversation, each only if it has changed since it was last returned."""
        conversation = self._export()  # first: after a crash it must not tell of edits that the files lack
        tree = self.draft.look() if self.draft else None
        work = self.draft.work("", self._journal.masker) if self.draft and tree != self._tree else None
        changed = conversation if conversation != self._conversation else None
        self._tree, self._conversation = tree, conversation
        return work, changed

    def _export(self) -> bytes | None:
        conversation = self.agent.export() if self.agent else None
        if conversation and len(conversation) > MOST_CONVERSATION_BYTES:
            self._journal.write(
                "warning", f"A conversation is too long to store: over {MOST_CONVERSATION_BYTES >> 20} MB."
            )
            return None
        return conversation and self._journal.masker.mask_bytes(conversation)
