"""A plan as an agent makes it from a goal, and the job that it stands for."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from inspan_core.errors import InputError
from inspan_core.job.size import Oversize, Size
from inspan_core.job.values import slug

MOST_PLANNED = 100
PART_OF = "That is your task, and you answer only for it. It is part of a larger goal:"

TaskType = Literal["Q&A", "Operations", "Investigation", "Development"]
EXPECTED = {"Q&A": "answer", "Operations": "any", "Investigation": "answer", "Development": None}
RedBase = Annotated[
    Literal["hold", "fix"] | None, Field(description="fix, only if `verify` fails now and the goal is to make it pass.")
]


class Planned(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str = Field(description="A short id, such as add-retries.")
    description: str = Field(min_length=1, description="A one-line subject, and then all of this agent's task.")
    recipe: Literal["default-workflow", "investigation-workflow", "reviewed-workflow"] | None = None
    needs: list[str] = Field(default=[], description="The names of workstreams that have to be done first.")
    verify: str | None = Field(default=None, description="A shell command that fails until this workstream is done.")


class Plan(BaseModel):
    model_config = ConfigDict(defer_build=True)

    task_type: TaskType
    goal: str = ""
    answer: str | None = Field(default=None, description="For Q&A only.")
    success_criteria: list[str] = []
    setup: str | None = Field(default=None, description="A shell command that installs the dependencies, if needed.")
    verify: str | None = Field(default=None, description="The shell command that tests the whole repository.")
    red_base: RedBase = None
    workstreams: list[Planned] = Field(default=[], max_length=MOST_PLANNED)

    def job(self, goal: str, *, prefix: str = "", done: Sequence[str] = ()) -> dict[str, Any]:
        """Return the fields of a job file. `prefix` goes before each id, and `done` has the ids of earlier rounds."""
        workstreams, size = [], Size()
        for planned in self.workstreams:
            workstreams.append(self._workstream(planned, goal, prefix, done))
            try:
                size.add(workstreams[-1])
            except Oversize as error:
                raise InputError(f"The plan is too large, as each task repeats the goal: {error}.") from None
        fields = {
            "verify": self.verify,
            "red_base": "fix" if self.red_base == "fix" else None,
            "workspace": self.setup and {"setup": self.setup},
            "workstreams": workstreams or [{"id": "answer", "expect": "answer", "task": goal}],
        }
        return _filled(fields)

    def _workstream(self, planned: Planned, goal: str, prefix: str, done: Sequence[str]) -> dict[str, Any]:
        task = f"{planned.description.strip()}\n\n{PART_OF}\n{goal.strip()}\n"
        fields = {
            "id": prefix + slug(planned.name),
            "needs": [self._id_of(slug(need), planned, prefix, done) for need in planned.needs],
            "recipe": None if planned.recipe == "default-workflow" else planned.recipe,
            "expect": None if planned.recipe == "investigation-workflow" else EXPECTED[self.task_type],
            "verify": planned.verify,
            "task": task,
        }
        return _filled(fields)

    def _id_of(self, need: str, planned: Planned, prefix: str, done: Sequence[str]) -> str:
        """Another workstream of this plan outranks an earlier one of the same name."""
        if any(slug(other.name) == need for other in self.workstreams if other is not planned):
            return prefix + need
        if need in done:
            return need
        for earlier in reversed(done):
            if re.sub(r"^r\d+-", "", earlier) == need:
                return earlier
        return need if need != slug(planned.name) else prefix + need


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
