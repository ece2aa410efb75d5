"""What is known of the `acp` backend without its SDK."""

import os
from dataclasses import replace
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_worker.backends.acp.agents import OTHER, agent_for
from inspan_worker.backends.backend_info import BackendInfo
from inspan_worker.backends.cli import login as binaries
from inspan_worker.backends.cli.families import FAMILIES
from inspan_worker.backends.runtime_settings import Environ
from inspan_worker.login import Login


def lacks_protocol(agent_binary: str) -> bool:
    """True for claude, the default binary, and for codex. Their adapters, such as `codex-acp`, do speak it."""
    is_family = any(family.name == os.path.basename(agent_binary) for family in FAMILIES)
    return is_family and agent_for(agent_binary) is OTHER


def require_login(environ: Environ, agent_binary: str, model: str | None) -> Login:
    if lacks_protocol(agent_binary):  # so the workstream has to give a command, which is not known here
        return Login("own", "each agent's own login")
    agent = agent_for(agent_binary)
    if not agent.find_login:
        return binaries.require_login(environ, agent_binary, model)
    binaries.find_binary(environ, agent_binary)
    login = agent.find_login(environ)
    if login.kind == "nobody":
        raise UnfitError(f"{agent.name} has no login.", agent.how_to_log_in)
    return replace(login, account=agent.name)  # two agents with the same variables may have different logins


INFO = BackendInfo(
    login=require_login,
    features=frozenset({"tools", "permit", "provider_options", "retry"}),
    prompt_template=Path(__file__).with_name("prompt.md"),
    live_usage=False,
    runs_agent_binary=True,
    reads_family_output=False,
    target=f"{__package__}.acp:Acp",
    modules=("acp",),
    extra="acp",
)
