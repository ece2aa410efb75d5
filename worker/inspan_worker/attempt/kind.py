"""What an attempt needs to know of a workstream's kind. The kinds themselves are in ../kinds."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.run_settings import RunSettings
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_gates import AttemptGates
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.attempt.briefing import Briefing
from inspan_worker.attempt.checkpoints import Checkpoints
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import Done

Turns = Coroutine[Any, Any, Done]


@dataclass(frozen=True)
class Assignment:
    """What a kind has to work with."""

    spec: Spec
    run: StoredRun
    settings: RunSettings
    branch_number: int | None
    briefing: Briefing
    agent: Agent
    memory: AttemptMemory
    working_copy: WorkingCopy | None
    log: AttemptLog
    store: AttemptStore
    checkpoints: Checkpoints
    gates: AttemptGates
    """In the agent's own workspace."""
    gates_on: Callable[[str], AbstractContextManager[AttemptGates]]
    """In a clean checkout of a commit."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    has_checkout: bool
    """Where the workstream has a repository at all."""
    has_setup: bool
    has_gates: bool
    start: Callable[[Assignment], Turns]
    """Called in the attempt's thread, where it may block. What it returns is run on the agents' loop."""
    keeps_files: bool = True
    """Otherwise what its agents leave in the workspace is thrown away."""
    looks_for_culprits: bool = False
    """Before its own agent is paid, it finds out whether the work of others is why its gates are red."""
