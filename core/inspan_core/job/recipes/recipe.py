"""Recipes: lists of shell, agent and sub-recipe steps, in amplihack's YAML format. docs/recipes.md describes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator

from inspan_core.job.recipes import conditions
from inspan_core.job.section import Section
from inspan_core.job.values import Count, Seconds, Text, Word, Words, lowered

PLAIN = ("", "default-workflow", "investigation-workflow")
"""These are one conversation about the task, which is what an attempt is without a recipe."""


class Lenient(Section):
    """Real files carry keys that no runner reads."""

    model_config = ConfigDict(extra="ignore")


class RecipeStep(Lenient):
    id: Annotated[Word, Field(min_length=1)]
    type: Annotated[Literal["bash", "agent", "recipe"] | None, BeforeValidator(lowered)] = None
    command: Text = ""
    agent: Word = ""
    prompt: Text = ""
    mode: Word = ""
    model: Word = ""
    recipe: Word = ""
    context: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasChoices("context", "sub_context"))
    output: Word = ""
    condition: Word = ""
    parse_json: bool = False
    parse_json_required: bool = False
    working_dir: Word = ""
    timeout: Annotated[Seconds | None, BeforeValidator(lambda value: None if value in (0, "0") else value)] = None
    continue_on_error: bool = False
    nonfatal: bool = False
    fatal: bool = True
    parallel_group: Word = ""
    when_tags: Words = ()
    recovery_on_failure: bool = False
    read_only: bool = False
    approves: bool = False

    @property
    def kind(self) -> str:
        if self.type:
            return self.type
        if self.recipe:
            return "recipe"
        if self.agent or (self.prompt and not self.command):
            return "agent"
        return "bash"

    @property
    def may_fail(self) -> bool:
        return self.continue_on_error or self.nonfatal or not self.fatal

    @model_validator(mode="before")
    @classmethod
    def _has_one_context(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("context") and data.get("sub_context"):
            raise ValueError("`context` and `sub_context` mean the same. Remove one")
        return data

    @model_validator(mode="after")
    def _has_something_to_run(self) -> Self:
        needed = {"bash": "command", "agent": "prompt", "recipe": "recipe"}[self.kind]
        if not getattr(self, needed).strip():
            raise ValueError(f"the {self.kind} step {self.id!r} has no `{needed}`")
        return self

    def doubts(self) -> list[str]:
        """Return what will stop a run that reaches this step, though the file loads."""
        doubts = []
        if self.condition and (problem := conditions.problem(self.condition)):
            doubts.append(problem)
        if self.when_tags:
            doubts.append("`when_tags` is not supported")
        return doubts


class Recursion(Lenient):
    max_depth: Count = 6
    max_total_steps: Count = 200


class RecipeHooks(Lenient):
    pre_step: Text = ""
    post_step: Text = ""
    on_error: Text = ""


class Recipe(Lenient):
    name: Word
    steps: tuple[RecipeStep, ...] = ()
    context: dict[str, Any] = Field(default_factory=dict)
    context_validation: dict[str, Annotated[Word, BeforeValidator(lowered)]] = Field(default_factory=dict)
    output: Any = None
    recursion: Recursion = Field(default_factory=Recursion)
    hooks: RecipeHooks = Field(default_factory=RecipeHooks)
    extends: Word = ""
    expect: Annotated[Literal["changes", "answer", "any"], BeforeValidator(lowered)] = "any"
    found: dict[str, str] = Field(default_factory=dict)
    """For each sub-recipe that the steps name, its key in the job's library."""
