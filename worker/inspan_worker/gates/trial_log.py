"""Watching a trial: the ledger hears what runs and what it prints, and a gate that hangs is stopped."""

from inspan_core.ledger.trial_claim import TrialClaim, UsualTime
from inspan_core.run.gate import Gate
from inspan_worker.gates.gate_runner import Overdue
from inspan_worker.gates.time_limit import is_overdue
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.masker import Masker

REPORT_S = 1
MOST_CHARACTERS = 500_000
MOST_COMMAND_CHARACTERS = 200


class TrialLog:
    def __init__(self, claim: TrialClaim, held: HeldLease, masker: Masker) -> None:
        self._claim = claim
        self._held = held
        self._masker = masker
        self._room = MOST_CHARACTERS
        self._unsent = ""
        self._command = ""
        self._gate: Gate | None = None
        self._usual = UsualTime()
        self._began_at = self._printed_at = self._reported_at = held.awake_s

    def begin(self, command: str, gate: Gate | None = None) -> None:
        """With no `gate`, it is setup."""
        self.flush()
        self._command, self._gate = self._masker.mask(command)[:MOST_COMMAND_CHARACTERS], gate
        self._began_at = self._printed_at = self._held.awake_s
        self._report(note=f"Running `{self._command}`")

    def listen(self, text: str) -> None:
        self._printed_at = self._held.awake_s
        if self._room <= 0:
            return
        self._unsent += text
        self._room -= len(text)
        if self._room <= 0:
            self._report(note=f"This trial's log ends here, at {MOST_CHARACTERS:,} characters.")

    def watch(self, _: str) -> None:
        now = self._held.awake_s
        if self._unsent or now - self._reported_at >= REPORT_S:
            self._report()
        is_hasty, has_timeout = self._claim.plan.is_hasty, self._claim.settings.gate_timeout is not None
        running_s, silent_s = now - self._began_at, now - self._printed_at
        if is_overdue(running_s, silent_s, self._usual, is_hasty=is_hasty, has_timeout=has_timeout):
            raise Overdue

    def flush(self) -> None:
        if self._unsent:
            self._report()

    def _report(self, note: str = "") -> None:
        output, self._unsent, self._reported_at = self._unsent, "", self._held.awake_s
        self._usual = self._claim.report(self._command, self._gate, note=note, output=output)
