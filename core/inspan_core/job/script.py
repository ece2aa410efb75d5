"""What a scripted model does, step by step. The `mock` backend plays it in process, `ScriptedModel` over HTTP."""

import json
import random
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeFloat, PositiveInt, model_validator

from inspan_core.errors import InputError
from inspan_core.job.size import Oversize, Size

Delay = NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat]
"""Seconds, or the least and the most of a random wait."""
NamedError = Literal["no_credit", "spend_cap", "no_quota", "unknown_model", "forbidden_model", "too_large"]


class Step(BaseModel):
    """One reply of the model: exactly one of `say`, `shell`, `tool` and `error`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    say: JsonValue = None
    """Text that ends the turn. Anything but a string is structured output."""
    shell: str | None = None
    tool: str | None = None
    error: Annotated[int, Field(ge=400, le=599)] | Literal["cut", "context"] | NamedError | None = None
    """An HTTP status, a stream that is cut in the middle, a full context window, or a refusal in a provider's words."""

    arguments: dict[str, JsonValue] | str = {}
    """The tool's arguments. A string is sent as it is, which makes a malformed call."""
    result: str | None = None
    """On `mock`, what the tool returns: the tool is not run, and need not exist."""
    message: str = "scripted error"
    retry_after_s: NonNegativeFloat | None = None
    finish_reason: Literal["stop", "length"] = "stop"
    reasoning: str | None = None
    """On `ScriptedModel`, what the model thinks first. It refuses a history that has this step's call without it."""
    usage: dict[str, JsonValue] = {}
    """On `ScriptedModel`, fields to lay over the reply's usage, in the API's own words: a gateway's `cost`, say."""
    cost_usd: NonNegativeFloat | None = 0
    """On `mock`, what the step costs. None is an unknown cost."""
    delay_s: Delay | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(action is not None for action in (self.say, self.shell, self.tool, self.error)) != 1:
            raise ValueError("a step has exactly one of say, shell, tool and error")
        return self

    @property
    def text(self) -> str:
        return self.say if isinstance(self.say, str) else json.dumps(self.say)


class Script(BaseModel):
    """A list of steps, which may be written as just that list.

    >>> Script.model_validate([{"shell": "make"}, {"say": "built"}]).step(5).say
    'built'
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    steps: Annotated[list[Step], Field(min_length=1)]
    loop: bool = False
    delay_s: Delay = 0
    """The wait before each step that names none."""
    chunk_size: PositiveInt | None = None
    """Stream text in pieces of this many characters."""
    chunk_delay_s: NonNegativeFloat = 0

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, data: Any) -> Any:
        try:
            Size().add(data)  # pydantic copies what a step says, however often Python's objects hold each other
        except Oversize as error:
            raise InputError(f"agent.script: {error}.") from None
        return {"steps": data} if isinstance(data, list | tuple) else data

    def step(self, index: int) -> Step:
        """Return a step. Past the end, a loop starts again; else a last `say` or `error` repeats."""
        if self.loop or index < len(self.steps):
            return self.steps[index % len(self.steps)]
        last = self.steps[-1]
        return last if last.shell is None and last.tool is None else Step(say="Done.")

    def wait_s(self, step: Step) -> float:
        delay_s = self.delay_s if step.delay_s is None else step.delay_s
        return random.uniform(*delay_s) if isinstance(delay_s, tuple) else delay_s

    def chunks(self, text: str) -> list[str]:
        size = self.chunk_size or len(text) or 1
        return [text[start : start + size] for start in range(0, len(text), size)]
