"""Saving what an agent has done while it works, so that another worker can go on from there."""

import threading
import time

from inspan_core.errors import InspanError
from inspan_core.git import damage
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint
from inspan_core.run.reason import Reason
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.process.masker import Masker

MOST_CONVERSATION_BYTES = 64 * 1024 * 1024
TOO_LONG = Reason(
    "conversation_not_stored", f"A conversation is too long to store: over {MOST_CONVERSATION_BYTES >> 20} MB."
)


class Checkpoints:
    def __init__(
        self,
        store: AttemptStore,
        agent: Agent,
        working_copy: WorkingCopy | None,
        log: AttemptLog,
        masker: Masker,
        interval_s: float,
    ) -> None:
        self._store = store
        self._agent = agent
        self._working_copy = working_copy
        self._log = log
        self._masker = masker
        self._interval_s = interval_s
        self._saved_conversation: bytes | None = None
        self._saved_tree: str | None = None
        self._saved_at = time.monotonic()
        self._lock = threading.Lock()

    def watch(self) -> None:
        """Call this often while the agent works."""
        self._log.flush()
        if time.monotonic() - self._saved_at < self._interval_s:
            return
        try:
            self._save_mending()
        except (InspanError, OSError, MemoryError) as error:
            # The agent is busy with these files, and the next try may do.
            self._log.write("note", f"No checkpoint this time: {error}")
        self._saved_at = time.monotonic()

    def save(self, saved: dict[str, str] | None = None) -> None:
        """Store the files and the conversation, each only if it has changed; and `saved`, for later attempts."""
        with self._lock:
            conversation = self._export()  # first: after a crash it must not tell of edits that the files lack
            tree = work = None
            if self._working_copy:
                tree, work = self._working_copy.checkpoint(self._saved_tree)
            checkpoint = Checkpoint(work, None if conversation == self._saved_conversation else conversation)
            if saved or checkpoint != Checkpoint():
                self._store.checkpoint(checkpoint, saved=self._masker.mask_data(saved))
            self._saved_tree, self._saved_conversation = tree, conversation

    def latest_conversation(self) -> bytes | None:
        with self._lock:  # a recipe's step may still be saving, in a thread that no cancel stops
            return self._export() or self._saved_conversation

    def _save_mending(self) -> None:
        try:
            self.save()
        except (InspanError, OSError) as error:
            if not (self._working_copy and damage.is_hinted_at(str(error))):
                raise
            self._working_copy.mending(self.save)

    def _export(self) -> bytes | None:
        conversation = self._agent.export()
        if not conversation:
            return None
        if len(conversation) > MOST_CONVERSATION_BYTES:
            self._log.warn(TOO_LONG)
            return None
        return self._masker.mask_bytes(conversation)
