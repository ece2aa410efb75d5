"""A second agent's approval of work that changes the checks."""

from collections.abc import Callable
from dataclasses import dataclass

from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy


@dataclass(frozen=True)
class CheckReview:
    spec: Spec
    users_note: str
    branch_number: int
    working_copy: WorkingCopy
    new_agent: Callable[[], Agent]
    store: AttemptStore
    log: AttemptLog

    def objection(self) -> Outcome | None:
        return None
