"""What a repository and a user can have for Claude Code, and which agents get it. docs/backends.md has the table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from inspan_worker.backends.claude.deny_rules import LOCAL_SETTINGS, SHARED_SETTINGS, rules_in
from inspan_worker.backends.claude.login import MANAGED, claude_home, find_login, state_path
from inspan_worker.backends.claude.users_hooks import hidden_files, hooks_in
from inspan_worker.backends.extra import Extra
from inspan_worker.backends.runtime_settings import Environ, read_settings
from inspan_worker.instructions.search import files_below, untracked
from inspan_worker.sandbox.layout import preview

CLAUDES = ("claude", "cli with claude")
UNUSED_SETTINGS = {
    "hooks": "hooks",
    "env": "variables",
    "enabledPlugins": "plugins",
    "sandbox": "sandbox settings",
    "claudeMdExcludes": "claudeMdExcludes",
}
HIDDEN_HOOK = "its hook, unless workspace.read shows it to the sandbox"
FOLDERS = {"skills": "skills", "commands": "commands", "agents": "subagents"}


def users_instructions(environ: Environ) -> Iterator[Path]:
    yield Path(MANAGED, "CLAUDE.md")
    yield claude_home(environ) / "CLAUDE.md"
    yield from files_below(claude_home(environ) / "rules", ".md")


def of_repository(checkout: Path) -> Iterator[Extra]:
    for name in (SHARED_SETTINGS, LOCAL_SETTINGS):
        settings = read_settings(checkout / name)
        yield from (Extra(name, what) for key, what in UNUSED_SETTINGS.items() if settings.get(key))
        if rules_in(settings, "ask"):
            yield Extra(name, "ask rules")
        if rules_in(settings, "deny"):
            yield Extra(name, "deny rules", CLAUDES, is_users=bool(untracked(checkout, [checkout / name])))
    if read_settings(checkout / ".mcp.json").get("mcpServers"):
        yield Extra(".mcp.json", "MCP servers")
    for name, what in FOLDERS.items():
        files = list(files_below(checkout / ".claude" / name, ".md"))
        uncommitted = untracked(checkout, files)
        if uncommitted:
            yield Extra(f".claude/{name}", f"untracked {what}")
        if len(files) > len(uncommitted):
            yield Extra(f".claude/{name}", what, (*CLAUDES, "cli with copilot"))


def of_user(environ: Environ, checkouts: Sequence[Path]) -> Iterator[Extra]:
    folder, state = claude_home(environ), read_settings(state_path(environ))
    projects = [state.get("projects", {}).get(str(checkout), {}) for checkout in checkouts]
    if any(scope.get("mcpServers") for scope in (state, *projects)):
        yield Extra(str(state_path(environ)), "MCP servers")
    for checkout in checkouts:
        if (folder / "projects" / re.sub("[^A-Za-z0-9]", "-", str(checkout)) / "memory/MEMORY.md").exists():
            yield Extra(str(folder / "projects"), "auto memory")
    if rules_in(read_settings(folder / "settings.json"), "deny"):
        yield Extra(str(folder / "settings.json"), "deny rules", CLAUDES, is_users=True)
    for name, what in FOLDERS.items():
        if any(files_below(folder / name, ".md")):
            yield Extra(str(folder / name), what, CLAUDES if name == "agents" else ("claude",), is_users=True)
    yield from _hidden_hooks(environ, checkouts)


def _hidden_hooks(environ: Environ, checkouts: Sequence[Path]) -> Iterator[Extra]:
    hooks = list(hooks_in(read_settings(claude_home(environ) / "settings.json")))
    if not hooks:
        return
    with preview(environ, checkouts, find_login(environ)) as sandbox:
        if sandbox:
            for hook in hooks:
                yield from (Extra(str(path), HIDDEN_HOOK) for path in hidden_files(hook, sandbox, environ))
