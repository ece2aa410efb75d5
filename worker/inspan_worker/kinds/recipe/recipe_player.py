"""Playing a recipe in an attempt.

Each finished step is saved with the files. A later attempt plays the recipe from its start again, and takes the output
of those steps from the ledger, so that conditions and context come out the same.
"""

import asyncio
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspan_core.errors import InputError
from inspan_core.job.recipes import conditions, templates
from inspan_core.job.recipes.library import Library
from inspan_core.job.recipes.recipe import Recipe, RecipeHooks, RecipeStep
from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.agent import TurnOptions
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.checkpoints import Checkpoints
from inspan_worker.backends.protocol import Done
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.recipe.step_runner import StepFailed, StepRunner, parsed, prompt

FINISHED_STEP, LAST_WRITER = "step:", "writer"
"""The names under which later attempts find them."""

Context = dict[str, Any]


class RecipePlayer:
    def __init__(
        self,
        spec: Spec,
        library: Library,
        steps: StepRunner,
        log: AttemptLog,
        store: AttemptStore,
        checkpoints: Checkpoints,
    ) -> None:
        """This blocks."""
        self._spec = spec
        self._recipes = library.recipes
        self._top = library.recipes[spec.recipe]
        self._steps = steps
        self._log = log
        self._store = store
        self._checkpoints = checkpoints
        self._finished = store.load_all(FINISHED_STEP)
        self._last_writer = store.load(LAST_WRITER)
        self._count = 0
        self._answer = ""

    async def play(self) -> Done:
        spec = self._spec
        given = {"task_description": spec.task, "repo_path": str(self._steps.root), "issue_number": spec.issue}
        try:
            context = await self._recipe(self._top, given | spec.context, [], is_alone=True)
        except (StepFailed, InputError) as error:
            printed = error.printed if isinstance(error, StepFailed) else ""
            feedback = prompt("step-failed", problem=f"{error}\n\n{printed}".strip())  # for the agent, on a retry
            raise Stop(Outcome.of("fail", "recipe_failed", f"the recipe {self._top.name}: {error}", feedback)) from None
        named = context.get(self._top.output) if isinstance(self._top.output, str) else None
        return Done(self._answer if named is None else templates.text_of(named))

    async def _recipe(self, recipe: Recipe, given: Context, path: list[str], *, is_alone: bool) -> Context:
        if recipe.extends:
            raise InputError(f"{recipe.name} uses `extends`, which is not supported. Call {recipe.extends} in a step")
        if len(path) > self._top.recursion.max_depth:
            raise InputError(f"its sub-recipes go deeper than max_depth, {self._top.recursion.max_depth}")
        context = recipe.context | given
        _validate(recipe, context, self._steps.cwd)
        for _, adjacent in itertools.groupby(recipe.steps, lambda step: step.parallel_group or (step.id,)):
            group = list(adjacent)
            for update in await self._together(recipe, group, context, path, is_alone=is_alone and len(group) == 1):
                context |= update
        return context

    async def _together(
        self, recipe: Recipe, group: Sequence[RecipeStep], context: Context, path: list[str], *, is_alone: bool
    ) -> list[Context]:
        try:
            async with asyncio.TaskGroup() as tasks:
                running = [
                    tasks.create_task(self._step(recipe, step, context, [*path, step.id], is_alone)) for step in group
                ]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in running]

    async def _step(
        self, recipe: Recipe, step: RecipeStep, context: Context, path: list[str], is_alone: bool
    ) -> Context:
        """Return what the step adds to the context."""
        key = "/".join(path)
        try:
            if step.condition and not conditions.is_true(step.condition, context):
                return {}
        except InputError as error:
            if step.may_fail:
                return {}
            raise StepFailed(f"step {key}: {error}") from None
        if step.when_tags:
            raise InputError(f"step {key} uses `when_tags`, which is not supported. Use a `condition`")
        self._count += 1
        if self._count > self._top.recursion.max_total_steps:
            raise InputError(f"it takes more steps than max_total_steps, {self._top.recursion.max_total_steps}")
        if key in self._finished and step.kind != "recipe":
            update = self._result(step, self._finished[key])
            if key == self._last_writer and self._steps.has_news:
                await self._mend(key)
            return update
        if step.kind == "agent" and not (step.read_only or step.approves):
            await asyncio.to_thread(self._store.save, LAST_WRITER, key)
        return await self._afresh(recipe, step, context, path, is_alone)

    async def _afresh(
        self, recipe: Recipe, step: RecipeStep, context: Context, path: list[str], is_alone: bool
    ) -> Context:
        key = "/".join(path)
        hooks = RecipeHooks() if key in self._finished else recipe.hooks  # a finished sub-recipe is entered again
        self._log.write("note", f"Step {key}")
        self._log.doing(f"step {key}")
        await self._hook(hooks.pre_step, step, context)
        try:
            output, inner = await self._run(recipe, step, context, path, is_alone)
            update = inner | self._result(step, output)
            await self._hook(hooks.post_step, step, context | update)
        except StepFailed as error:
            await self._hook(hooks.on_error, step, context | {"error": str(error)})
            if step.recovery_on_failure and step.kind == "recipe":
                raise InputError(
                    f"{error}. Step {key} asks for `recovery_on_failure`, which is not supported"
                ) from None
            if not step.may_fail:
                if step.kind == "recipe":  # the inner step has named itself
                    raise
                raise StepFailed(f"step {key}: {error}", printed=error.printed) from None
            self._log.write("note", f"Step {key} failed, and the recipe goes on: {error}")
            output, update = error.output, self._result(step, error.output)
        if not step.approves:  # an approval is of one diff, so each attempt asks again
            await asyncio.to_thread(self._checkpoints.save, {FINISHED_STEP + key: output})
        return update

    async def _run(
        self, recipe: Recipe, step: RecipeStep, context: Context, path: list[str], is_alone: bool
    ) -> tuple[str, Context]:
        if step.kind == "bash":
            return await self._steps.bash(step.command, context, step), {}
        if step.kind == "agent":
            return await self._steps.ask(step, "/".join(path), context, is_alone=is_alone), {}
        if step.recipe not in recipe.found:
            raise StepFailed(f"step {'/'.join(path)}: there is no recipe {step.recipe!r}")
        passed = templates.fill_values(step.context, context, self._steps.filled)
        inner = await self._recipe(self._recipes[recipe.found[step.recipe]], context | passed, path, is_alone=is_alone)
        return self._answer, {name: value for name, value in inner.items() if value is not context.get(name)}

    def _result(self, step: RecipeStep, output: str) -> Context:
        value = parsed(output, in_prose=step.parse_json or step.parse_json_required)
        if value is None and step.parse_json_required and not step.may_fail:
            raise StepFailed("its output holds no JSON, and `parse_json_required` is set")
        if output and not step.approves:
            self._answer = output
        return {step.output: output if value is None else value} if step.output else {}

    async def _hook(self, command: str, step: RecipeStep, context: Context) -> None:
        try:
            if command:
                await self._steps.bash(command, context | {"step_id": step.id})
        except StepFailed as error:
            self._log.write("note", f"A hook of step {step.id} failed: {error}")

    async def _mend(self, key: str) -> None:
        """Work that has come back goes to the last agent that wrote any of it. The steps after that run again."""
        self._answer = await self._steps.speak(self._spec.task, TurnOptions(key=key))
        self._finished = {}


def _validate(recipe: Recipe, context: Context, root: Path) -> None:
    for name, rule in recipe.context_validation.items():
        value = templates.text_of(context.get(name)).strip()
        must_exist = {"git_repo": root / value / ".git", "path": root / value}.get(rule)
        if rule != "optional" and (not value or (must_exist and not must_exist.exists())):
            raise InputError(f"`{name}` is {value!r:.80}, and must be {rule}. Set it in the workstream's `context`")
