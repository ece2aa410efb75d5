"""Whose fault it was that an attempt failed: the work's, or the machine's."""

from collections.abc import Sequence
from dataclasses import replace

from inspan_core.git import damage
from inspan_core.git.git_cache import GitCache
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker import failures
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.held_lease import Stop
from inspan_worker.machine.host_faults import HostFaults
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace


class AttemptJudge:
    """Make it when the attempt starts."""

    def __init__(self, faults: HostFaults, cache: GitCache | None, worker: str, log: AttemptLog) -> None:
        self._faults = faults
        self._began = faults.now()
        self._cache = cache
        self._worker = worker
        self._log = log

    def of_error(self, error: Exception, about: str, workspace: Workspace | None) -> Outcome:
        if workspace and workspace.is_deleted and not isinstance(error, Stop):
            return workspace.deletion
        return failures.outcome_of(error, about, self._worker, self._faults)

    def judge(self, outcome: Outcome, shells: Sequence[Shell]) -> Outcome:
        """In an outcome that is excused, `work_stands` says that an agent which had finished need not run again."""
        cap_hits = [hit for shell in shells for hit in shell.family.hits]
        for hit in dict.fromkeys(cap_hits):
            self._log.survive(Reason("over_cap", hit))
        if outcome.verdict == "excused":
            return replace(outcome, work_stands=True)
        if not (outcome.reason and failures.may_be_the_machines(outcome)):
            return outcome
        if cap_hits:
            return Outcome.of("again", "over_cap", cap_hits[-1], prompt("over-cap", what=cap_hits[-1]))
        if excuse := self._excuse(outcome.reason, shells):
            return replace(excuse, work_stands=outcome.reason.code not in failures.AGENT_FELL_SHORT)
        return outcome

    def _excuse(self, reason: Reason, shells: Sequence[Shell]) -> Outcome | None:
        if resource := self._faults.since(self._began):
            return failures.out_of(resource, self._worker, reason.text)
        is_known = any(shell.has_lost_folders for shell in shells if shell.is_open)
        is_suspected = reason.code == "machine_error" or damage.is_hinted_at(reason.text)
        return failures.excuse_for_damage(self._cache, self._worker, is_known=is_known, is_suspected=is_suspected)
