"""The agent that ranks the candidates that have passed. It is told nothing of who wrote each."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan_core.git.git_cache import GitCache
from inspan_core.run.candidates import Contender
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.agent import Agent, TurnOptions
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.shown_diff import diff_between, room_beside, shown_within
from inspan_worker.backends.protocol import Usage
from inspan_worker.held_lease import Stop
from inspan_worker.prompts import paragraphs

MOST_REASON_CHARACTERS = 1000
JUDGEMENT = {
    "type": "object",
    "properties": {"ranking": {"type": "array", "items": {"type": "integer"}}, "reason": {"type": "string"}},
    "required": ["ranking", "reason"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Judge:
    agent: Agent
    folder: Path
    """Where it starts, in a workspace of its own that has no candidate's work."""
    cache: GitCache | None
    log: AttemptLog

    def rank(self, task: str, users_note: str, contenders: Sequence[Contender]) -> Outcome:
        """`contenders` has the smallest diff first. The ledger goes by that order if the judge fails."""
        numbers = [contender.number for contender in contenders]
        task = paragraphs(task, prompt("note", note=users_note) if users_note else "")
        options = TurnOptions(read_only=True, cwd=".", schema=JUDGEMENT, parse=lambda text: _parsed(text, numbers))
        self.log.doing(f"a judge compares {len(contenders)} candidates")
        self.log.spend(Usage(cost_usd=0))  # the ledger tells of a spent budget only in reply to spending
        self.log.flush()
        try:
            said = self.agent.run(self.agent.turn(self._question(task, contenders), options), self.log.flush).output
        except Stop as stop:  # finished work is not to wait out a provider's outage for a second opinion
            return stop.outcome if stop.outcome.verdict == "release" else Outcome("fail", stop.outcome.reason)
        reason = " ".join(said["reason"].split())[:MOST_REASON_CHARACTERS] or "the judge gave no reason"
        return Outcome("judged", Reason("judge", reason), ranking=full_ranking(said["ranking"], numbers))

    def _question(self, task: str, contenders: Sequence[Contender]) -> str:
        """Models favour what comes first, so the order follows from the work, and not from the job."""
        mark, room = secrets.token_hex(8), room_beside(task) // len(contenders)
        works = {contender.number: self._work(contender) for contender in contenders}
        shown = []
        for number in sorted(works, key=lambda number: hashlib.sha256(works[number]).digest()):
            text, rest = shown_within(works[number], room, self.folder, f"inspan-candidate-{number}.diff")
            shown += [f"<candidate {number} {mark}>\n{text}\n</candidate {number} {mark}>", rest]
        return prompt("judge", task=task, mark=mark, candidates=paragraphs(*shown))

    def _work(self, contender: Contender) -> bytes:
        """An agent's own account of its diff would name its model, and might outshine it."""
        if not (contender.commit and self.cache):
            return f"It changes no file, and answers:\n{contender.answer}".encode(errors="replace")
        self.cache.require(contender.commit)
        return diff_between(self.cache.git, contender.start, contender.commit)


def full_ranking(said: Sequence[int], numbers: Sequence[int]) -> list[int]:
    """Those that the judge has left out follow, in the order of `numbers`."""
    return [number for number in dict.fromkeys([*said, *numbers]) if number in numbers]


def _parsed(text: str, numbers: Sequence[int]) -> Any:
    said = json.loads(text)
    ranking = said.get("ranking") if isinstance(said, dict) else None
    if not (isinstance(ranking, list) and ranking and ranking[0] in numbers):
        raise ValueError(f"`ranking` has to start with one of {sorted(numbers)}.")
    return said
