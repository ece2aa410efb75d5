"""A project's subagents, in the form of Claude's `--agents`."""

import re
from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.claude.skills import MOST_DEFINITION_BYTES
from inspan_worker.instructions.markdown import split_front_matter, strings_in
from inspan_worker.instructions.project import Project
from inspan_worker.instructions.search import files_below

LIST_ITEM = re.compile(r"[^\s,(]+(?:\([^)]*\))?")
EFFORTS = ("low", "medium", "high", "xhigh", "max")


def subagents(project: Project) -> dict[str, dict[str, Any]]:
    found = {}
    for folder in project.folders:
        for path in files_below(project.root / folder / ".claude/agents", ".md", project.holds):
            fields, body = split_front_matter(project.read(path, MOST_DEFINITION_BYTES))
            name, description = fields.get("name"), fields.get("description")
            if _is_text(name) and _is_text(description):  # any other file there is documentation
                found[str(name)] = {
                    "description": description,
                    "prompt": body.strip() or description,
                    **_limits(fields),
                }
    return found


def _limits(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out what gives powers: `hooks`, `mcpServers`, `permissionMode`. One wrong value would stop Claude."""
    kept: dict[str, Any] = {}
    for name in ("tools", "disallowedTools", "skills"):
        if fields.get(name) is not None:
            kept[name] = LIST_ITEM.findall(",".join(strings_in(fields[name])))
    if _is_text(fields.get("model")):
        kept["model"] = fields["model"]
    if fields.get("effort") in EFFORTS:
        kept["effort"] = fields["effort"]
    turns = fields.get("maxTurns")
    if isinstance(turns, int | str) and re.fullmatch(r"[1-9][0-9]{0,5}", str(turns)):
        kept["maxTurns"] = int(turns)
    return kept


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
