"""What callers need to know across all agent programs, whichever backend runs."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from inspan_core.errors import InspanError
from inspan_worker.backends import registry
from inspan_worker.backends.acp import agents as acp_agents
from inspan_worker.backends.claude import info as claude
from inspan_worker.backends.cli.families import FAMILIES, family_of
from inspan_worker.backends.cli.login import find_login
from inspan_worker.backends.extra import Extra
from inspan_worker.backends.family import Family
from inspan_worker.backends.route import KEYS
from inspan_worker.process.nesting.nested_agents import NestedAgents


def nested_agents(
    backend: str | None, environ: Mapping[str, str], agent_binary: str, *, was_chosen: bool
) -> NestedAgents:
    """Describe the agents that an agent of `backend`, or with None a shell command, may start."""
    family = family_of(agent_binary)
    is_own_program = bool(backend and family and family == registry.info(backend).family)
    login = None
    if was_chosen or is_own_program:  # a binary that nobody chose is no reason to put another's key within reach
        known = acp_agents.agent_for(agent_binary).find_login if backend == "acp" else None
        login = known(environ) if known else find_login(environ, agent_binary)
    families = tuple(known.name for known in FAMILIES)
    return NestedAgents(families, agent_binary, family.name if family else None, login)


def understands_model(backend: str, agent_binary: str, model: str) -> bool:
    """False for an alias of another program, such as `sonnet` where Claude does not run."""
    own_family = registry.info(backend, agent_binary).family
    if own_family and model in own_family.model_aliases:
        return True
    return not any(model in family.model_aliases for family in FAMILIES)


def users_instructions(families: Iterable[Family], environ: Mapping[str, str]) -> list[Path]:
    """Return the user's own instruction files. Those for Claude go to every agent, as the repository's do."""
    return [path for family in dict.fromkeys([claude.FAMILY, *families]) for path in family.users_instructions(environ)]


def agent_of(backend: str, agent_binary: str) -> tuple[str, Family | None]:
    """Return the name of an agent, such as `mini` or `cli with codex`, and the program that it runs."""
    info = registry.info(backend, agent_binary or registry.info(backend).default_agent_binary)
    if info.runs_agent_binary and info.family:
        return f"{backend} with {info.family.name}", info.family
    return backend, info.family


def extras(families: Iterable[Family], checkouts: Sequence[Path], environ: Mapping[str, str]) -> Iterator[Extra]:
    """Yield what the checkouts have for any program, and what the user has for those of `families`."""
    for family in FAMILIES:
        for checkout in checkouts:
            yield from family.repository_extras(checkout)
    for family in dict.fromkeys(families):
        yield from family.users_extras(environ, checkouts)


def secret_files(environ: Mapping[str, str], served: Iterable[str] = ()) -> list[Path]:
    """Return the files that hold a token: those of every known program, and those of the plugins among `served`."""
    files: list[Path] = []
    for family in FAMILIES:
        files += family.secret_files(environ)
    for login in acp_agents.own_logins(environ):
        files += login.secret_files
    for name in served:
        if name not in registry.BUILT_IN:
            with contextlib.suppress(InspanError):  # each attempt checks its backend, and says what is wrong
                files += registry.check(name, environ).secret_files
    return list(dict.fromkeys(files))


def login_variables(environ: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that some backend takes for itself."""
    names: set[str] = set()
    for family in FAMILIES:
        names.update(family.find_login(environ).env)
    for login in acp_agents.own_logins(environ):
        names.update(login.env)
    for keys in KEYS.values():
        names.update(keys)
    return names


def cloud_switches() -> list[str]:
    """Return the variables that send a program to a cloud account, whatever endpoint is set."""
    return [switch for family in FAMILIES for switch in family.cloud_switches]
