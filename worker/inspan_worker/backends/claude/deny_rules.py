"""The `permissions.deny` of a project's Claude settings. Nothing else in those files is used."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inspan_worker.backends.claude.skills import PLUGIN
from inspan_worker.backends.runtime_settings import parse_settings
from inspan_worker.instructions.markdown import strings_in
from inspan_worker.instructions.project import Project, read_text

SHARED_SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
MOST_SETTINGS_BYTES = 1_000_000
PATH_RULE = re.compile(r"(Read|Edit|Write)\((?!//|~|!)(.+)\)")
SPECIAL_IN_RULES = re.compile(r"[*?\[\]]")


def deny_rules(project: Project) -> list[str]:
    """Return the rules of each folder from the root down. Those of the user's checkout count too."""
    rules: list[str] = []
    for folder in project.folders:
        for name in (SHARED_SETTINGS, LOCAL_SETTINGS):
            texts = [project.read(project.root / folder / name, MOST_SETTINGS_BYTES)]
            if project.checkout:
                texts.append(read_text(project.checkout / folder / name, MOST_SETTINGS_BYTES))
            for text in texts:
                for rule in rules_in(parse_settings(text), "deny"):
                    rules += translated(rule, project.root / folder, project.cwd)
    return list(dict.fromkeys(rules))


def rules_in(settings: Mapping[str, Any], kind: str) -> list[str]:
    permissions = settings.get("permissions")
    return strings_in(permissions.get(kind)) if isinstance(permissions, dict) else []


def translated(rule: str, folder: Path, cwd: Path) -> Iterator[str]:
    """Yield what a rule of `folder` is in settings that stand elsewhere, and with the skills in a plugin.

    To Claude, `/path` starts at the project of the settings, `path` at the working directory, and `//path` at `/`.
    """
    if rule.startswith("Skill("):
        yield f"Skill({PLUGIN}:{rule.removeprefix('Skill(')}"
    found = PATH_RULE.fullmatch(rule)
    if not found:
        yield rule
        return
    tool, pattern = found.groups()
    start = "/" + SPECIAL_IN_RULES.sub(r"\\\g<0>", str(folder))
    if pattern.startswith("/"):
        yield f"{tool}({start}{pattern})"
        return
    yield rule
    if folder != cwd:
        pattern = pattern.removeprefix("./")
        any_depth = "" if "/" in pattern.rstrip("/") else "**/"
        yield f"{tool}({start}/{any_depth}{pattern})"
