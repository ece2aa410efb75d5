"""What Claude is given of a project's `.claude` folder: its deny rules, skills and subagents.

Claude's own `project` setting source cannot serve: it also brings hooks and variables, which could send the login
elsewhere.
"""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from inspan_worker.backends.claude.deny_rules import deny_rules, rules_in
from inspan_worker.backends.claude.skills import write_plugin
from inspan_worker.backends.claude.subagents import subagents
from inspan_worker.backends.protocol import Setup
from inspan_worker.instructions.project import Project


@dataclass(frozen=True)
class ProjectParts:
    folder: Path
    denied: list[str]
    has_skills: bool
    has_subagents: bool

    @classmethod
    def write(cls, setup: Setup) -> Self:
        project = Project.around(setup.guard.cwd, setup.machine)
        folder = setup.guard.scratch / uuid.uuid4().hex
        folder.mkdir()
        if setup.options.builtin_tools == []:
            return cls(folder, deny_rules(project), has_skills=False, has_subagents=False)
        agents = subagents(project)
        if agents:
            (folder / "agents.json").write_text(json.dumps(agents))
        return cls(folder, deny_rules(project), write_plugin(project, folder / "plugin"), bool(agents))

    @property
    def flags(self) -> dict[str, str]:
        flags = {}
        if self.has_skills:
            flags["plugin-dir"] = str(self.folder / "plugin")
        if self.has_subagents:
            flags["agents"] = str(self.folder / "agents.json")
        return flags

    @property
    def needs_settings(self) -> bool:
        return bool(self.denied) or self.has_skills

    def write_settings(self, given: Mapping[str, Any]) -> Path:
        """Return the file for `--settings`. Claude takes only one, so it also holds what the caller has `given`."""
        permissions = {**given.get("permissions", {}), "deny": [*rules_in(given, "deny"), *self.denied]}
        settings = {**given, "permissions": permissions}
        if self.has_skills:
            settings.setdefault("disableSkillShellExecution", True)
        path = self.folder / "settings.json"
        path.write_text(json.dumps(settings))
        return path
