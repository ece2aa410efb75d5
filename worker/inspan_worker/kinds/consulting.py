"""Asking an agent whose changes do not count for a typed answer, as planners, reviewers and researchers are asked."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from inspan_core.errors import InputError
from inspan_worker import prompts
from inspan_worker.attempt.agent import Agent, TurnOptions

Shape = TypeVar("Shape", bound=BaseModel)

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


async def consult(
    agent: Agent, message: str, shape: type[Shape], check: Callable[[Shape], object], *, may_run: bool = False
) -> Shape:
    """What does not fit `shape`, or makes `check` raise, gets one repair. Unless it `may_run`, it can only read."""

    def parse(text: str) -> Shape:
        answer = shape.model_validate_json(text)
        try:
            check(answer)
        except InputError as error:
            raise ValueError(str(error)) from None
        return answer

    options = TurnOptions(read_only=not may_run, in_own_copy=may_run, schema=shape.model_json_schema(), parse=parse)
    done = await agent.turn(message, options)
    answer: Shape = done.structured
    return answer
