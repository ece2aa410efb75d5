"""Whose fault it was that an attempt failed: the work's, or the machine's."""

from collections.abc import Sequence
from dataclasses import replace

from inspan_core.git.git_cache import GitCache
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker import failures
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.machine.host_faults import HostFaults


class Blame:
    """Make it when the attempt starts."""

    def __init__(self, faults: HostFaults, cache: GitCache | None, worker: str, log: AttemptLog) -> None:
        self._faults = faults
        self._began = faults.now()
        self._cache = cache
        self._worker = worker
        self._log = log

    def of_error(self, error: Exception, about: str) -> Outcome:
        return failures.outcome_of(error, about, self._worker, self._faults)

    def judge(self, outcome: Outcome, cap_hits: Sequence[str]) -> Outcome:
        """In an outcome that is excused, `work_stands` says that an agent which had finished need not run again."""
        for hit in dict.fromkeys(cap_hits):
            self._log.survive(Reason("over_cap", hit))
        if outcome.verdict == "excused":
            return replace(outcome, work_stands=True)
        if not (outcome.reason and failures.may_be_the_machines(outcome)):
            return outcome
        if cap_hits:
            return Outcome.of("again", "over_cap", cap_hits[-1], prompt("over-cap", what=cap_hits[-1]))
        excuse = None
        if resource := self._faults.since(self._began):
            excuse = failures.out_of(resource, self._worker, outcome.reason.text)
        elif self._cache and failures.hints_at_damage(outcome):
            excuse = failures.mended(self._cache, self._worker)
        if not excuse:
            return outcome
        return replace(excuse, work_stands=outcome.reason.code not in failures.AGENT_FELL_SHORT)
