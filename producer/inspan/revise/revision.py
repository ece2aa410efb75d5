"""What one `revise` has done."""

from dataclasses import dataclass
from typing import Any, Literal

from inspan.revise.given_feedback import GivenFeedback
from inspan_core.run.results import RunResult

Ending = Literal["merged", "closed", "budget_spent", "rounds", "cancelled"]


@dataclass(frozen=True)
class Revision:
    result: RunResult
    given: list[GivenFeedback]
    rounds: int
    """How often it has given feedback to workstreams."""
    ending: Ending | None
    """Why it went no further. None where one look was all that was asked for."""

    @property
    def exit_status(self) -> int:
        return self.result.exit_status or int(self.ending == "budget_spent")

    def to_dict(self) -> dict[str, Any]:
        """Without the run's result."""
        shown = ("pull_request", "kind", "title", "workstream")
        given = [{name: getattr(item, name) for name in shown} for item in self.given]
        return {"given": given, "rounds": self.rounds, "ending": self.ending}
