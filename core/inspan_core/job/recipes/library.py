"""Finding and reading the recipes that a job names, so that they can travel with it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from inspan_core.errors import InputError, near_miss, suggest
from inspan_core.job.document import Document, read_text
from inspan_core.job.problems import refusal
from inspan_core.job.recipes import templates
from inspan_core.job.recipes.recipe import Recipe, RecipeStep
from inspan_core.job.section import Place
from inspan_core.job.size import Oversize, Size

BUILT_IN = Path(__file__).resolve().with_name("builtin")
FOLDERS = (".", "recipes", ".claude/recipes", "amplifier-bundle/recipes", "~/.amplihack/.claude/recipes")
SUFFIXES = (".yaml", ".yml", ".json")
MOST_RECIPES = 200
MOST_STEPS_TRIED = 200


class Library:
    def __init__(self) -> None:
        self.recipes: dict[str, Recipe] = {}
        self.notices: list[str] = []
        self._paths: dict[tuple[str, Path], Path | None] = {}
        self._keys: dict[Path, str] = {}
        self._size = Size()

    @classmethod
    def from_stored(cls, text: str) -> Self:
        """Return a run's recipes. A plan can name a built-in one that the run did not start with."""
        library = cls()
        for path in BUILT_IN.iterdir():
            library.add(path.stem, BUILT_IN)
        for key, recipe in json.loads(text or "{}").items():
            library.recipes[key] = Recipe.from_stored(json.dumps(recipe))
        return library

    def add(self, name: str, near: Path) -> str:
        """Read a recipe and those that it calls, and return its key. `near` is the folder of the file that names it."""
        if name in self.recipes:
            return name
        path = self._paths[name, near] = self._paths.get((name, near)) or _find(name, near)
        if not path:
            known = {path.stem for folder in (BUILT_IN, near / "recipes") for path in folder.glob("*.y*ml")}
            raise InputError(f"there is no recipe {name!r}. {suggest(name, sorted(known))} A path works too.")
        if path in self._keys:
            return self._keys[path]
        if len(self._keys) >= MOST_RECIPES:
            raise InputError(f"a job can use at most {MOST_RECIPES} recipes.")
        key = self._keys[path] = path.stem if path.parent == BUILT_IN else f"{path.name}#{len(self._keys)}"
        document = Document(path, typed={"context", "sub_context"}, size=self._size)
        recipe, found = _read(document), {}
        self.notices += _misspellings(document)
        doubts: dict[Place, list[str]] = {("extends",): ["`extends` is not supported"]} if recipe.extends else {}
        for index, step in enumerate(recipe.steps):
            doubts["steps", index] = step.doubts()
            if step.kind == "recipe" and _find(step.recipe, path.parent):
                found[step.recipe] = self.add(step.recipe, path.parent)
            elif step.kind == "recipe":
                doubts["steps", index].append(f"there is no recipe {step.recipe!r}")
        for place, problems in doubts.items():
            self.notices += [
                f"{document.where(place)}: {problem}. A run that gets there fails." for problem in problems
            ]
        self.recipes[key] = recipe.model_copy(update={"found": found})
        return key

    def try_templates(self, key: str, given: Mapping[str, Any]) -> None:
        """Refuse a recipe whose templates grow too large with the values that are known before any step has run."""
        top, size = self.recipes[key], Size()
        calls = [(top, dict(given), 0)]
        steps_left = min(top.recursion.max_total_steps, MOST_STEPS_TRIED)
        while calls and steps_left > 0:
            recipe, passed, depth = calls.pop()
            context = recipe.context | passed
            for step in recipe.steps[:steps_left]:
                try:
                    templates.fill(f"{step.prompt} {step.command} {step.working_dir}", context, size)
                    filled = templates.fill_values(step.context, context, size)
                except Oversize as error:
                    raise InputError(f"the recipe {top.name}, with the templates of step {step.id}: {error}.") from None
                if step.recipe in recipe.found and depth < top.recursion.max_depth:
                    calls.append((self.recipes[recipe.found[step.recipe]], context | filled, depth + 1))
            steps_left -= len(recipe.steps)

    def content(self, key: str) -> list[str]:
        """Return what a recipe and those that it calls say, whatever their keys are."""
        keys, texts = [key], []
        for known in keys:
            recipe = self.recipes[known]
            texts.append(recipe.model_dump_json(exclude_defaults=True, exclude={"found"}))
            keys += [called for called in recipe.found.values() if called not in keys]
        return texts

    def to_stored(self) -> str | None:
        """Return the recipes that are not built in, if there are any."""
        own = {}
        for key, recipe in self.recipes.items():
            if "#" in key:
                own[key] = recipe.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(own) if own else None


def is_recipe(path: Path) -> bool:
    if not re.search(r"""^[^\w\n]*(steps|extends)["']?\s*:""", read_text(path), re.MULTILINE):
        return False  # without parsing a large job twice
    data = Document(path).data
    return isinstance(data, dict) and "workstreams" not in data and bool({"steps", "extends"} & data.keys())


def _find(name: str, near: Path) -> Path | None:
    folders = [BUILT_IN, *(root / Path(folder).expanduser() for root in (near, Path.cwd()) for folder in FOLDERS)]
    paths = (folder / os.path.expanduser(f"{name}{suffix}") for folder in folders for suffix in ("", ".yaml", ".yml"))
    return next((path.resolve() for path in paths if os.path.isfile(path) and path.suffix.lower() in SUFFIXES), None)


def _read(document: Document) -> Recipe:
    try:
        recipe = Recipe.model_validate(document.data)
    except ValidationError as error:
        raise refusal(error, Recipe, document.where) from None
    try:
        recipe.model_dump_json()
    except ValueError as error:
        raise InputError(f"{document.path}: it holds a value that JSON cannot carry ({error}).") from None
    if not (recipe.steps or recipe.extends):
        raise InputError(f"{document.where(('steps',))}: the recipe has no `steps`. Add one.")
    seen: set[str] = set()
    for index, step in enumerate(recipe.steps):
        if step.id in seen:
            raise InputError(f"{document.where(('steps', index))}: the step id {step.id!r} is used twice.")
        seen.add(step.id)
    return recipe


def _misspellings(document: Document) -> Iterator[str]:
    """An unknown field is ignored. But a step whose `condition` is misspelt would always run, so say what is near."""
    steps = [
        (("steps", index), step, RecipeStep.model_fields) for index, step in enumerate(document.data.get("steps") or ())
    ]
    for place, fields, known in [((), document.data, Recipe.model_fields), *steps]:
        for name in fields:
            meant = near_miss(name, known, likeness=0.85)
            if meant and name not in known:
                where = document.where((*place, name))
                yield f"{where}: ignoring the unknown field {name!r}. Did you mean {meant!r}?"
