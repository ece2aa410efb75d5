"""The agent that is asked whether a task calls for a change to the checks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from inspan_core.run.gate import Gate
from inspan_worker.attempt.agent import Agent, TurnOptions
from inspan_worker.attempt.approval import APPROVAL, Approval
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.shown_diff import diff_between, with_diff
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import Done, Usage
from inspan_worker.checks.changed import ChangedCheck
from inspan_worker.conversation.structured import UnfitAnswer
from inspan_worker.prompts import paragraphs, printable

MOST_LISTED = 100
NO_CLEAR_ANSWER = Approval(False, "The reviewer gave no clear answer.")


@dataclass(frozen=True)
class CheckReviewer:
    agent: Agent
    folder: Path
    """Where it starts, in a workspace of its own that lacks the work. So no file of the work can instruct it, and
    nothing that it writes can land."""
    log: AttemptLog

    def ask(
        self, task: str, users_note: str, gates: Sequence[Gate], checks: Sequence[ChangedCheck], work: WorkingCopy
    ) -> Approval:
        listed = [f"- {printable(check.path)}: {check.what}" for check in checks[:MOST_LISTED]]
        if len(checks) > MOST_LISTED:
            listed.append(f"- and {len(checks) - MOST_LISTED} more")
        question = prompt(
            "checks-review",
            task=paragraphs(task, prompt("note", note=users_note) if users_note else ""),
            gates="\n".join(f"- {gate.label}" for gate in gates[:MOST_LISTED]),
            checks="\n".join(listed),
        )
        diff = diff_between(work.workspace.cache.git, work.start_tree, work.tree, [check.path for check in checks])
        message = with_diff(question, diff, self.folder)
        # The ledger tells of a spent budget only in reply to spending, and this attempt may have had none.
        self.log.spend(Usage(cost_usd=0))
        self.log.flush()
        return Approval(**self.agent.run(self._turn(message), self.log.flush).output)

    async def _turn(self, message: str) -> Done:
        try:
            return await self.agent.turn(message, TurnOptions(read_only=True, cwd=".", schema=APPROVAL))
        except UnfitAnswer:
            return Done("", structured=asdict(NO_CLEAR_ANSWER))
