"""`inspan eval`: each level of suite.toml is learned into an empty memory, and its answers are graded by pattern."""

import os
import re
import secrets
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from inspan.agent import GoalSeekingAgent, create_agent
from inspan.agent.home import Work
from inspan_core.errors import InputError, suggest
from inspan_worker import backends
from inspan_worker.backends.protocol import AgentError
from inspan_worker.memory.answering import Answer


class Document(BaseModel):
    source: str
    at: str
    text: str


class Question(BaseModel):
    ask: str
    expect: list[str] = []
    """Patterns that must all be in the answer. With none, the right answer is not to know."""

    def accepts(self, answer: Answer) -> bool:
        if not self.expect:
            return not answer.is_known
        return answer.is_known and all(re.search(it, _words(answer), re.IGNORECASE | re.DOTALL) for it in self.expect)


class Level(BaseModel):
    name: str
    documents: list[Document]
    questions: list[Question]
    lesson: str = ""
    """If set, the learner writes this lesson, and a student who has learned nothing else takes the questions."""


@dataclass
class Score:
    asked: int
    passed: int = 0
    wrong: dict[str, str] = field(default_factory=dict)
    """Each question that failed, with the answer that it got."""
    error: str | None = None

    def __str__(self) -> str:
        return "error" if self.error else f"{self.passed}/{self.asked}"


def levels(names: Sequence[str] = ()) -> list[Level]:
    suite = tomllib.loads(Path(__file__).with_name("suite.toml").read_text(encoding="utf-8"))
    for name in names:
        if name not in suite:
            raise InputError(f"There is no level {name!r}. {suggest(name, suite)}")
    return [Level(name=name, **level) for name, level in suite.items() if name in names or not names]


def check(names: Iterable[str]) -> None:
    """Refuse a backend that cannot run, before any other has cost something."""
    for name in names:
        backends.check(name, os.environ, agent_binary=os.environ.get("AMPLIHACK_AGENT_BINARY") or "claude")


def run(level: Level, backend: str) -> Score:
    score = Score(len(level.questions))
    try:
        with _blank(backend) as agent:
            for document in level.documents:
                agent.learn_from_content(document.text, document.source, document.at)
            if level.lesson:
                lesson = _words(_answer(agent, level.lesson))
                agent.memory.store.clear()
                agent.learn_from_content(lesson, "lesson")
            for question in level.questions:
                if question.accepts(answer := _answer(agent, question.ask)):
                    score.passed += 1
                else:
                    score.wrong[question.ask] = answer.text
    except AgentError as error:
        score.error = str(error)
    return score


@contextmanager
def _blank(backend: str) -> Iterator[GoalSeekingAgent]:
    name = f"eval-{secrets.token_hex(8)}"
    with tempfile.TemporaryDirectory() as cwd, create_agent(name, backend, cwd=cwd, use_eval_model=False) as agent:
        try:
            yield agent
        finally:
            agent.memory.store.clear()


def _answer(agent: GoalSeekingAgent, question: str) -> Answer:
    return Work(agent.learning_agent.answer(question)).result()


def _words(answer: Answer) -> str:
    """A citation's number must not pass for the number that was asked for."""
    return re.sub(r" \[\d+\]", "", answer.text)
