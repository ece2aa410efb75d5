"""What a user can have for Codex."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from inspan_worker.backends.codex.login import codex_home, read_config
from inspan_worker.backends.extra import Extra
from inspan_worker.backends.runtime_settings import Environ, read_text


def users_instructions(environ: Environ) -> Iterator[Path]:
    """Codex reads the first that is not empty, whatever `project_doc_max_bytes` is."""
    for name in ("AGENTS.override.md", "AGENTS.md"):
        if read_text(codex_home(environ) / name).strip():
            yield codex_home(environ) / name
            return


def of_user(environ: Environ, checkouts: Sequence[Path]) -> Iterator[Extra]:
    if read_config(environ).get("mcp_servers"):
        yield Extra(str(codex_home(environ) / "config.toml"), "MCP servers", ("cli with codex",))
