"""A project's skills and commands, as a plugin. Claude finds the originals only along with the project's settings."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from inspan_worker.instructions.markdown import split_front_matter, strings_in
from inspan_worker.instructions.project import Project
from inspan_worker.instructions.search import files_below

PLUGIN = "project"
MOST_DEFINITION_BYTES = 1_000_000
KEPT_FIELDS = (
    *("name", "description", "when_to_use", "argument-hint", "arguments", "paths"),
    *("disable-model-invocation", "user-invocable", "disallowed-tools", "model", "effort", "context", "agent"),
)
"""Not `hooks`, which would run with the runtime's key, nor `allowed-tools`."""
INLINE_COMMAND = re.compile(r"(?<!\S)!(`[^`\n]+`)")
COMMAND_BLOCK = re.compile(r"^```!", re.MULTILINE)


def write_plugin(project: Project, plugin: Path) -> bool:
    """Return whether the project has anything for it."""
    originals = dict(_originals(project))  # of two with one name, the one nearer to the agent
    for name, original in originals.items():
        copy = plugin / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_skill = name.parts[0] == "skills"
        text = project.read(original, MOST_DEFINITION_BYTES)
        harmless = _harmless(text, name.parent.name if is_skill else name.stem)
        copy.write_text(harmless, encoding="utf-8", errors="replace")
        if is_skill:
            _link_the_rest(original, copy)
    if originals:
        (plugin / ".claude-plugin").mkdir()
        (plugin / ".claude-plugin/plugin.json").write_text(json.dumps({"name": PLUGIN}))
    return bool(originals)


def _originals(project: Project) -> Iterator[tuple[Path, Path]]:
    """Yield each file behind its name in the plugin."""
    for folder in project.folders:
        top = project.root / folder / ".claude"
        for path in [*sorted(top.glob("skills/*/SKILL.md")), *files_below(top / "commands", ".md", project.holds)]:
            if project.holds(path) and path.is_file():
                yield path.relative_to(top), path


def _harmless(text: str, default_name: str) -> str:
    """Return a skill that runs nothing by itself. Its commands are left to the agent, whose tools are supervised."""
    fields, body = split_front_matter(text)
    fields.setdefault("name", default_name)  # by which it can be called without the plugin's prefix
    lines = []
    for name in KEPT_FIELDS:
        value = fields.get(name)
        if isinstance(value, list):
            value = strings_in(value)
        if isinstance(value, str | bool | int | list):
            lines.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    body = INLINE_COMMAND.sub(r"(run \1 to see this)", body)
    body = COMMAND_BLOCK.sub("Run this, and use its output:\n```", body)
    return "\n".join(["---", *lines, "---", body])


def _link_the_rest(original: Path, copy: Path) -> None:
    """A skill names its scripts and references by paths from its own folder."""
    for entry in original.parent.iterdir():
        if entry.name.lower() != original.name.lower() and not entry.name.startswith("."):
            copy.with_name(entry.name).symlink_to(entry)
