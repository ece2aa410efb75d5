"""Asking an agent whose changes do not count for a typed answer, as planners, reviewers and researchers are asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from inspan_core.errors import InputError
from inspan_worker import prompts
from inspan_worker.attempt.agent import Agent, TurnOptions
from inspan_worker.attempt.kind import Assignment
from inspan_worker.backends.protocol import Done
from inspan_worker.prompts import paragraphs

Shape = TypeVar("Shape", bound=BaseModel)

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


def asking_for(shape: type[Shape], check: Callable[[Shape], object], *, may_run: bool = False) -> TurnOptions:
    """What does not fit `shape`, or makes `check` raise, gets one repair. Unless it `may_run`, it can only read."""

    def parse(text: str) -> Shape:
        answer = shape.model_validate_json(text)
        try:
            check(answer)
        except InputError as error:
            raise ValueError(str(error)) from None
        return answer

    return TurnOptions(read_only=not may_run, in_own_copy=may_run, schema=shape.model_json_schema(), parse=parse)


async def consult(agent: Agent, message: str, shape: type[Shape], check: Callable[[Shape], object]) -> Shape:
    answer: Shape = (await agent.turn(message, asking_for(shape, check))).structured
    return answer


def consult_and_wait(assignment: Assignment, request: str, complaint: str, options: TurnOptions) -> Any:
    """A `complaint` about an answer goes to the same conversation where it can, so that nothing is read twice."""
    agent = assignment.agent

    async def turn() -> Done:
        if complaint and await agent.can_follow_up():
            return await agent.turn(complaint, replace(options, follows_up=True))
        return await agent.turn(paragraphs(request, complaint), options)

    return agent.run(turn(), assignment.checkpoints.watch).output
