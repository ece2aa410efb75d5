"""A second agent's approval of work that changes the checks."""

import json
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.branch_gates import branch_gates
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.check_reviewer import CheckReviewer
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.checks.changed import ChangedCheck, changed_checks
from inspan_worker.checks.git_trees import read_trees
from inspan_worker.held_lease import Stop
from inspan_worker.prompts import printable, some

APPROVED = "approved_checks"
"""Saved for later attempts: each change that has been approved."""
CHANGED = "changed_checks"
"""Saved for the results: the approved paths of the work as it is now."""
MOST_REASON_CHARACTERS = 300


@dataclass(frozen=True)
class CheckReview:
    spec: Spec
    users_note: str
    branch_number: int
    working_copy: WorkingCopy
    open_reviewer: Callable[[], AbstractContextManager[CheckReviewer]]
    store: AttemptStore
    log: AttemptLog

    def objection(self) -> Outcome | None:
        gates = self._gates()
        if not gates:
            return None
        working_copy = self.working_copy
        before, after = read_trees(working_copy.workspace.cache.git, working_copy.start_tree, working_copy.tree)
        checks = changed_checks(before, after, [*gates, *self._hooks()])
        approved = set(json.loads(self.store.load(APPROVED) or "[]"))
        changes = {check.change for check in checks}
        if not changes <= approved:
            if approved:
                self._save_paths([])
            if refusal := self._review(checks, gates):
                return refusal
            self.store.save(APPROVED, json.dumps(sorted(approved | changes)))
        if approved or checks:
            self._save_paths(checks)
        return None

    def _gates(self) -> list[Gate]:
        """A sibling's gate judges the same branch, even if that sibling has not started."""
        lease = self.store.lease
        return branch_gates(lease.ledger, lease.run, self.branch_number)

    def _hooks(self) -> list[Gate]:
        """A commit hook that is in the repository is followed as a gate's script is."""
        clone = self.working_copy.workspace.clone
        return [Gate(shlex.quote(f"./{clone.hooks_folder}/{hook}")) for hook in clone.hooks]

    def _review(self, checks: Sequence[ChangedCheck], gates: Sequence[Gate]) -> Outcome | None:
        paths = some([check.path for check in checks])
        self.log.write("note", f"A second agent reviews the changes to checks: {paths}")
        self.log.doing("its changes to checks are reviewed")
        try:
            with self.open_reviewer() as reviewer:
                approval = reviewer.ask(self.spec.task, self.users_note, gates, checks, self.working_copy)
        except Stop as stop:  # the reviewer has failed, and not the work
            return replace(stop.outcome, work_stands=True)
        if approval.approved:
            self.log.write("note", f"The changes to checks are approved. {approval.comments}")
            return None
        text = f"its changes to checks were not approved ({paths}): {approval.comments[:MOST_REASON_CHARACTERS]}"
        feedback = prompt("checks-refused", paths=paths, comments=approval.comments)
        return Outcome.of("again", "checks_not_approved", text, feedback)

    def _save_paths(self, checks: Sequence[ChangedCheck]) -> None:
        self.store.save(CHANGED, json.dumps([printable(check.path) for check in checks]))
