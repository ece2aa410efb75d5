"""The part of a goal that the model writes."""

import pydantic


class GoalOutline(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    description: str
    success_criteria: list[str]
    plan: list[str]
