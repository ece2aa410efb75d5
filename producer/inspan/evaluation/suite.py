"""`inspan eval`: each level of suite.toml is learned into an empty memory, and its answers are graded by pattern."""

import os
import secrets
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inspan.agent import GoalSeekingAgent, create_agent, portal
from inspan.evaluation.graded_question import without_citations
from inspan.evaluation.level import Level
from inspan.evaluation.score import Score
from inspan_core.errors import InputError, suggest
from inspan_worker import backends
from inspan_worker.backends.protocol import AgentError
from inspan_worker.memory.answering import Answer


def levels(names: Sequence[str] = ()) -> list[Level]:
    suite = tomllib.loads(Path(__file__).with_name("suite.toml").read_text(encoding="utf-8"))
    for name in names:
        if name not in suite:
            raise InputError(f"There is no level {name!r}. {suggest(name, suite)}")
    return [Level(name=name, **level) for name, level in suite.items() if name in names or not names]


def check(names: Iterable[str]) -> None:
    """Refuse a backend that cannot run, before any other has cost something."""
    for name in names:
        backends.check(name, os.environ, agent_binary=os.environ.get("AMPLIHACK_AGENT_BINARY"))


def run(level: Level, backend: str) -> Score:
    score = Score(len(level.questions))
    try:
        with _blank(backend) as agent:
            for document in level.documents:
                agent.learn_from_content(document.text, document.source, document.at)
            if level.lesson:
                lesson = without_citations(_answer(agent, level.lesson))
                agent.memory.store.clear()
                agent.learn_from_content(lesson, "lesson")
            for question in level.questions:
                answer = _answer(agent, question.ask)
                if question.accepts(answer):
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
        if private_redis := agent.memory.fleet.local:
            private_redis.start()  # to stay, as after any command; the agent alone would stop it
        try:
            yield agent
        finally:
            agent.memory.store.clear()


def _answer(agent: GoalSeekingAgent, question: str) -> Answer:
    return portal.run_sync(agent.learning_agent.answer(question))
