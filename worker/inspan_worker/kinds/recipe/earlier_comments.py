"""What a step that approves has said against the work before. Each of its reviews is a fresh conversation."""

import json
from dataclasses import dataclass

from inspan_core.ledger.attempt_store import AttemptStore
from inspan_worker.attempt.checkpoints import Checkpoints

SAVED_AS = "comments:"
MOST_KEPT = 3
MOST_CHARACTERS = 4000


@dataclass(frozen=True)
class EarlierComments:
    """Both methods block."""

    store: AttemptStore
    checkpoints: Checkpoints

    def of(self, step_key: str) -> list[str]:
        """The oldest come first."""
        comments: list[str] = json.loads(self.store.load(SAVED_AS + step_key) or "[]")
        return [comment[:MOST_CHARACTERS] for comment in comments]

    def add(self, step_key: str, comments: str) -> None:
        kept = [*self.of(step_key), comments][-MOST_KEPT:]
        self.checkpoints.save({SAVED_AS + step_key: json.dumps(kept)})
