"""Stopping an agent that is late or idle, or that keeps starting itself."""

from pathlib import Path

from inspan_core.job.spec import Spec
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.nesting.shims import RUNAWAY_LOOK_S, is_runaway

RUNAWAY = Outcome.of(
    "fail", "runaway", "its agent kept starting itself, far past AMPLIHACK_MAX_DEPTH and AMPLIHACK_MAX_SESSIONS"
)


class Watchdog:
    def __init__(self, held: HeldLease, spec: Spec, log: AttemptLog, agent_binary: str, nesting_folder: Path) -> None:
        self._held = held
        self._spec = spec
        self._log = log
        self._agent_binary = agent_binary
        self._nesting_folder = nesting_folder
        self._started_at = self._heard_at = self._looked_at = held.awake_s
        self._signs_of_life = 0
        self._is_late = False

    def look(self) -> None:
        """Call this a few times a second."""
        now = self._held.awake_s
        self._check_timeout(now)
        self._check_idleness(now)
        self._check_nesting(now)

    def _check_timeout(self, now: float) -> None:
        spec = self._spec
        if self._is_late or not spec.timeout or now - self._started_at <= spec.timeout:
            return
        self._is_late = True
        if spec.timeout_policy == "continue-preserve":
            self._log.warn(Reason("late", f"{spec.id} is past its {spec.timeout:g} s, and is left to finish."))
        else:
            self._held.stop(Outcome.of("again", "timed_out", f"it timed out after {spec.timeout:g} s"))

    def _check_idleness(self, now: float) -> None:
        if self._signs_of_life != self._log.signs_of_life:
            self._signs_of_life, self._heard_at = self._log.signs_of_life, now
        most_s = self._spec.idle_timeout
        if most_s and now - self._heard_at > most_s:
            last = " ".join(self._log.latest_output.split())[-200:] or "nothing"
            self._held.stop(Outcome.of("again", "idle", f"it was idle for {most_s:g} s. Its last output: {last}"))

    def _check_nesting(self, now: float) -> None:
        """A binary that is named by its path meets no shim."""
        if "/" in self._agent_binary and now - self._looked_at > RUNAWAY_LOOK_S:
            self._looked_at = now
            if is_runaway(self._agent_binary, str(self._nesting_folder)):
                self._held.stop(RUNAWAY)
