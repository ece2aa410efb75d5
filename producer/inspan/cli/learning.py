"""The commands that have a model learn and answer."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from inspan.cli.facts import STANDARD_STREAM, At, Namespace, Source, as_data, read_input
from inspan.cli.options import Json, names
from inspan.views.text import columns, respond, warn
from inspan_core.errors import UnfitError

if TYPE_CHECKING:
    from inspan.evaluation.score import Score
    from inspan_worker.memory.learning_agent import LearningAgent

Backend = Annotated[
    str | None, Option(metavar="NAME", help="Use this backend's model. [default: EVAL_MODEL, else one that can run]")
]


def learn(
    file: Annotated[Path, Argument(metavar="FILE", help="UTF-8 text, or - for stdin.")],
    source: Source = None,
    at: At = None,
    memory: Namespace = None,
    backend: Backend = None,
    json: Json = False,
) -> None:
    """Store a text and its facts, for `ask` and every later agent."""
    from dataclasses import asdict

    from inspan.agent import portal

    content = read_input(file)
    if not source:
        source = "stdin" if file == STANDARD_STREAM else str(file)
    with _learner(memory, backend) as learner, _progress_bar() as progress:
        learned = portal.run_sync(learner.learn(content, source, at, progress))
    respond(asdict(learned), str(learned), json=json)


def ask(
    question: Annotated[str, Argument(metavar="QUESTION")],
    agentic: Annotated[bool, Option("--agentic", help="Let the model search for more facts by itself.")] = False,
    memory: Namespace = None,
    backend: Backend = None,
    json: Json = False,
) -> None:
    """Answer a question from the stored facts, and cite them."""
    from inspan.agent import portal

    with _learner(memory, backend) as learner:
        answer = portal.run_sync(learner.answer(question, "agentic" if agentic else "single-shot"))
    respond({"answer": answer.text, "known": answer.is_known, "facts": as_data(answer.facts)}, str(answer), json=json)


def eval(
    backend: Annotated[
        list[str] | None, Option(metavar="NAME", help="Try this backend; may repeat. [default: each SDK that can run]")
    ] = None,
    level: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run this level; may repeat. [default: all]")
    ] = None,
    json: Json = False,
) -> None:
    """Score how well each backend's model learns and answers. It makes about 40 model calls for each."""
    from dataclasses import asdict

    from inspan.evaluation import suite

    levels = suite.levels(names(level))
    backends = list(dict.fromkeys(names(backend) or _able()))
    suite.check(backends)
    scores: dict[str, dict[str, Score]] = {name: {} for name in backends}
    document: dict[str, dict[str, object]] = {name: {} for name in backends}
    has_failed = False
    for name in backends:
        for chosen in levels:
            score = suite.run(chosen, name)
            warn(f"{name}, {chosen.name}: {score.error or score}")
            scores[name][chosen.name] = score
            document[name][chosen.name] = asdict(score)
            has_failed = has_failed or bool(score.error)
    respond(document, _matrix([chosen.name for chosen in levels], scores), json=json)
    raise SystemExit(int(has_failed))


def _matrix(levels: list[str], scores: "dict[str, dict[str, Score]]") -> str:
    """A row for each level, and a column for each backend."""
    rows = [["", *scores]]
    for level in levels:
        rows.append([level, *(str(column[level]) for column in scores.values())])
    totals = ["total"]
    for column in scores.values():
        passed = sum(score.passed for score in column.values())
        asked = sum(score.asked for score in column.values())
        totals.append(f"{passed}/{asked}")
    return columns([*rows, totals])


@contextmanager
def _learner(namespace: str | None, backend: str | None) -> Iterator["LearningAgent"]:
    from inspan.agent import create_agent
    from inspan.memory import Memory
    from inspan_worker import backends

    name = Memory.here(namespace).namespace
    sdk = (backend or "").lower() or (backends.EVAL_BACKEND if os.environ.get("EVAL_MODEL") else _able()[0])
    with tempfile.TemporaryDirectory() as cwd, create_agent(name, sdk, cwd=cwd, use_eval_model=not backend) as agent:
        if private_redis := agent.memory.fleet.local:
            private_redis.start()  # to stay, as after any command; the agent alone would stop it
        yield agent.learning_agent


def _able() -> list[str]:
    from inspan.models import sort_by_fitness
    from inspan_worker import backends

    lightest_first = sorted(backends.sdks(), key=lambda name: name != backends.EVAL_BACKEND)
    able, problems = sort_by_fitness(lightest_first, os.environ)
    if not able:
        reasons = "".join(f"\n  {name}: {problem}" for name, problem in problems.items())
        raise UnfitError(f"No model can be reached. Set up one backend, or EVAL_MODEL and its key.{reasons}")
    return able


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A text of one chunk has no progress to show. Off a terminal, each chunk gets a line."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True)
    task = bar.add_task("Reading")

    def show(done: int, chunks: int) -> None:
        if chunks > 1 and console.is_terminal:
            bar.update(task, completed=done, total=chunks)
            bar.start()
        elif chunks > 1:
            warn(f"Read {done}/{chunks} chunks.")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


COMMANDS = (learn, ask, eval)
