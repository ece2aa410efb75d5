"""Where an agent binary is, and which login it will use."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_worker.backends.cli.families import family_of
from inspan_worker.backends.runtime_settings import Environ, config_home, home
from inspan_worker.login import Login

WRAPPER = re.compile(rb"#!.*(sh|python)")


def require_login(environ: Environ, agent_binary: str, model: str | None) -> Login:
    program = Path(find_binary(environ, agent_binary))
    login = find_login(environ, agent_binary)
    family = family_of(agent_binary)
    if not family or login.kind != "nobody":
        return login
    if program.name == family.name and not _is_wrapper(program):
        raise UnfitError(*family.without_login)
    return replace(login, kind="own", label=_own_label(program.name))


def find_login(environ: Environ, agent_binary: str) -> Login:
    if family := family_of(agent_binary):
        return family.find_login(environ)
    name = Path(agent_binary).name
    if name in ("", ".", ".."):
        return Login("own", _own_label(name))
    # There is no way to know its folders, but for where programs usually keep them.
    folders = (home(environ) / f".{name}", config_home(environ) / name, home(environ) / ".local/share" / name)
    return Login("own", _own_label(name), folders, in_place=True)


def find_binary(environ: Environ, agent_binary: str) -> str:
    if found := shutil.which(agent_binary, path=environ.get("PATH")):
        return str(Path(found).absolute())
    raise UnfitError(
        f"The agent binary {agent_binary!r} is not an executable on PATH.",
        "Install it, or name another in agent_binary or AMPLIHACK_AGENT_BINARY.",
    )


def _is_wrapper(program: Path) -> bool:
    """A script may bring a login of its own."""
    with program.open("rb") as file:
        return bool(WRAPPER.match(file.readline(200)))


def _own_label(program_name: str) -> str:
    return f"{program_name}'s own login"
