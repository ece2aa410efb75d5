"""One task of a job. docs/jobs.md describes each field."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from inspan_core.job.agent_options import AgentOptions
from inspan_core.job.candidate import Candidates
from inspan_core.job.section import Section
from inspan_core.job.values import (
    Count,
    Dollars,
    Folder,
    Issue,
    Names,
    Namespace,
    Paths,
    Seconds,
    Text,
    Word,
    Words,
    lowered,
)

NO_REPO = "none"


class Defaults(Section):
    """The fields that a job can set for all of its workstreams."""

    backend: Names = ()
    model: Word = ""
    agent_binary: Word = ""
    agent: AgentOptions = Field(default_factory=AgentOptions)
    candidates: Candidates = ()
    repo: Word = ""
    base: Word = ""
    branch: Word = ""
    dir: Folder = ""
    verify: Word = ""
    protect: Paths = ()
    expect: Annotated[Literal["changes", "answer", "any"] | None, BeforeValidator(lowered)] = None
    recipe: Word = ""
    context: dict[str, Any] = Field(default_factory=dict)
    output_schema: dict[str, Any] | None = None
    memory: Namespace = ""
    memory_tokens: int = Field(default=1500, ge=0)
    priority: int = Field(default=0, ge=-1000, le=1000)
    attempts: Count = 3
    budget: Dollars | None = None
    max_tokens: Count | None = None
    max_turns: Count | None = None
    timeout: Seconds | None = None
    idle_timeout: Seconds | None = None
    ask_timeout: Seconds = 900
    max_runtime: Seconds | None = None
    timeout_policy: Annotated[Literal["interrupt-preserve", "continue-preserve"], BeforeValidator(lowered)] = (
        "interrupt-preserve"
    )

    def with_agents_of(self, chosen: "Defaults") -> Self:
        """Return a copy with the `backend` and `candidates` that `chosen` has. Its backend is also its candidates'."""
        update: dict[str, Any] = {name: getattr(chosen, name) for name in chosen.model_fields_set}
        if chosen.backend and self.candidates and not chosen.candidates:
            update["candidates"] = tuple(rival.model_copy(update={"backend": ()}) for rival in self.candidates)
        return self.model_copy(update=update)


class Workstream(Defaults):
    """One task for one agent.

    >>> Workstream(id="client-{each}", each=["billing", "checkout"], needs=["schema"], task="Move {each} over.")
    """

    id: Word = ""
    task: Text = ""
    task_file: Word = ""
    description: Word = ""
    each: Words | None = None
    needs: Words = ()
    issue: Issue = None
    action: Annotated[Literal["learn", "ask"] | None, BeforeValidator(lowered)] = None
