"""The job's `merge`: how files that git cannot merge by itself are merged. docs/merging.md describes it."""

import posixpath
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError

from inspan_core.errors import near_miss
from inspan_core.job.values import Paths, lowered

UNION, AGENT, RUN = "union", "agent", "run"
CHOICES = "Write `union`, `agent` or `{run: COMMAND}`"
MANIFESTS = {
    "uv.lock": ("pyproject.toml", "uv.toml"),
    "poetry.lock": ("pyproject.toml",),
    "package-lock.json": ("package.json",),
    "npm-shrinkwrap.json": ("package.json",),
    "pnpm-lock.yaml": ("package.json", "pnpm-workspace.yaml"),
    "yarn.lock": ("package.json", ".yarnrc.yml"),
    "Cargo.lock": ("Cargo.toml",),
    "go.sum": ("go.mod",),
}
"""For each lock file, the files that it is made from."""


def _rule(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {RUN: _command(value)}
    word = lowered(value)
    if word in (UNION, AGENT):
        return word
    if isinstance(word, str) and (meant := near_miss(word, (UNION, AGENT))):
        raise ValueError(f"{value!r} is not a merge rule. Did you mean {meant!r}?")
    raise ValueError(f"{value!r} is not a merge rule. {CHOICES}")


def _command(rule: Mapping[Any, Any]) -> str:
    if unknown := [name for name in rule if name != RUN]:
        raise ValueError(f"a merge rule has no field {unknown[0]!r}. {CHOICES}")
    command = rule.get(RUN)
    if not isinstance(command, str) or not command.strip() or "\0" in command:
        raise ValueError("`run` must be the command that makes the file again, as in `{run: uv lock}`")
    return command.strip()


def _mapping(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise ValueError("it must give a rule for each glob, as in `{CHANGES.md: union}`")
    return value


def _glob(text: str) -> str:
    try:
        (glob,) = TypeAdapter(Paths).validate_python(text)
    except ValidationError as error:
        raise error.errors()[0]["ctx"]["error"] from None
    if glob in ("", "."):
        raise ValueError(f"{text!r} names no file. For all files, write '*'")
    return str(glob)


def _without_joined_lock_files(rules: dict[str, Any]) -> dict[str, Any]:
    for glob, rule in rules.items():
        if rule == UNION and posixpath.basename(glob).lstrip("*") in MANIFESTS:
            raise ValueError(f"{glob} is a lock file, which is never joined as text. Leave it out, and its tool is run")
    return rules


MergeRules = Annotated[
    dict[Annotated[str, AfterValidator(_glob)], Annotated[str | dict[str, str], BeforeValidator(_rule)]],
    BeforeValidator(_mapping),
    AfterValidator(_without_joined_lock_files),
]
"""For each glob `union`, `agent` or `{run: COMMAND}`. The first glob that matches a file decides."""
