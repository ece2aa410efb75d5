"""What a repository and a user can have for Copilot, and which agents get it. docs/backends.md has the table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from inspan_worker.backends.copilot.login import copilot_home
from inspan_worker.backends.extra import Extra
from inspan_worker.backends.runtime_settings import Environ, read_settings
from inspan_worker.instructions.search import files_below

CLI = ("cli with copilot",)
FOLDERS = {".github/skills": "skills", ".agents/skills": "skills", ".github/agents": "subagents"}


def users_instructions(environ: Environ) -> Iterator[Path]:
    yield copilot_home(environ) / "copilot-instructions.md"
    yield from files_below(copilot_home(environ) / "instructions", ".instructions.md")


def of_repository(checkout: Path) -> Iterator[Extra]:
    if any(files_below(checkout / ".github/hooks", ".json")):
        yield Extra(".github/hooks", "hooks", ("copilot",))
    if read_settings(checkout / ".github/mcp.json"):
        yield Extra(".github/mcp.json", "MCP servers")
    for name, what in FOLDERS.items():
        if any(files_below(checkout / name, ".md")):
            yield Extra(name, what, CLI)


def of_user(environ: Environ, checkouts: Sequence[Path]) -> Iterator[Extra]:
    servers = copilot_home(environ) / "mcp-config.json"
    if read_settings(servers).get("mcpServers"):  # the sandbox hides this file, which may hold keys
        yield Extra(str(servers), "MCP servers")
