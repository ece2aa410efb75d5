"""Which rule merges a file that both sides have changed."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from inspan_core.globs import Globs
from inspan_core.job.merge_rules import AGENT, MANIFESTS, RUN, UNION
from inspan_worker.merging.attributes import NOT_TEXT

LOCK_TOOLS = Path(__file__).with_name("lock_tools")
TOOL_OF = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "Cargo.lock": "cargo",
    "go.sum": "go",
}


@dataclass(frozen=True)
class Rule:
    how: Literal["union", "additions", "run", "agent"]
    is_text: bool = True
    """Whether it is enough that git can join the two sides' lines."""
    command: str = ""
    label: str = ""
    """What the command is called in a message."""


def rule_for(path: str, attribute: str, job_rules: Mapping[str, Any], *, is_gated: bool) -> Rule:
    """`attribute` is the path's `merge`, if it has one."""
    of_job = next((rule for glob, rule in job_rules.items() if _globs(glob).matches(path)), None)
    if isinstance(of_job, Mapping):
        return Rule("run", is_text=False, command=of_job[RUN], label=of_job[RUN])
    if tool := TOOL_OF.get(posixpath.basename(path)):
        if of_job == AGENT:
            return Rule("agent", is_text=False)
        return Rule("run", is_text=False, command=_script(tool), label=tool)
    if UNION in (attribute, of_job):
        return Rule("union")
    if attribute or of_job or not is_gated:  # an attribute may name a driver, which is code that no worker has
        return Rule("agent", is_text=attribute not in NOT_TEXT)
    return Rule("additions")


def is_lock_file(path: str) -> bool:
    return posixpath.basename(path) in MANIFESTS


def inputs_among(paths: Collection[str], made: str) -> list[str]:
    """Return those of these paths that a file may be made from. Only for a lock file is that known."""
    if not is_lock_file(made):
        return list(paths)
    return [path for path in paths if posixpath.basename(path) in MANIFESTS[posixpath.basename(made)]]


@lru_cache(256)
def _globs(glob: str) -> Globs:
    return Globs([glob])


@lru_cache
def _script(tool: str) -> str:
    return (LOCK_TOOLS / f"{tool}.sh").read_text()
