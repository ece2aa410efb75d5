"""The copilot program: where it is, which login it will use, and the variables that it gets."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_worker.backends.runtime_settings import (
    Environ,
    config_home,
    home,
    keyring,
    named_files,
    pick_variables,
    read_settings,
    read_text,
)
from inspan_worker.login import Login

# Not all of COPILOT_*: when Copilot starts inspan, some describe that agent's session.
VARIABLES = "COPILOT_PROVIDER_* COPILOT_MODEL COPILOT_HOME COPILOT_OFFLINE COPILOT_AUTO_* COPILOT_GH_HOST GH_HOST"
TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
EMPTY_SETTINGS = {"settings.json": "{}\n", "copilot-instructions.md": ""}
LOGGED_IN = "your Copilot login"


def find_login(environ: Environ) -> Login:
    """Look for a login in the order in which Copilot does."""
    if environ.get("COPILOT_PROVIDER_BASE_URL"):
        base = _without_login(environ, VARIABLES)
        return replace(base, kind="endpoint", label="the provider at COPILOT_PROVIDER_BASE_URL")

    base = _without_login(environ, f"{VARIABLES} GH_CONFIG_DIR")
    for token in TOKENS:
        if environ.get(token):
            # This is the one name that Copilot hides from its shell.
            env = {**base.env, "COPILOT_GITHUB_TOKEN": environ[token]}
            return replace(base, kind="subscription", label=token, env=env)

    with_keyring = (*base.readable, *keyring(environ))
    config = read_settings(copilot_home(environ) / "config.json")
    if users := [value for key, value in config.items() if value and "logged" in key.lower()]:
        account = json.dumps(users, sort_keys=True)
        return replace(
            base, kind="subscription", label=LOGGED_IN, in_place=True, readable=with_keyring, account=account
        )
    gh_home = _gh_home(environ)
    if ":" in (hosts := read_text(gh_home / "hosts.yml")):
        readable = (*with_keyring, gh_home)
        return replace(base, kind="subscription", label="your gh login", readable=readable, account=hosts)
    return base


def find_program(environ: Environ) -> str:
    """Prefer the native runtime: the copilot CLI can stand in for it, but takes nine times as long to start."""
    if named := environ.get("COPILOT_CLI_PATH"):
        if found := shutil.which(named, path=environ.get("PATH")):
            return os.path.abspath(found)
        raise UnfitError(f"COPILOT_CLI_PATH is {named!r}, which is not an executable.", "Correct it, or unset it.")
    path = os.pathsep.join([*_downloads(environ), environ.get("PATH", "")])
    if found := shutil.which("copilot-runtime", path=path) or shutil.which("copilot", path=environ.get("PATH")):
        return found
    raise UnfitError(
        "The Copilot runtime is missing.",
        f"Get it with `{Path(sys.executable)} -m copilot download-runtime` "
        "or `npm install -g @github/copilot`, or set COPILOT_CLI_PATH.",
    )


def _downloads(environ: Environ) -> list[str]:
    """Return the folders of the runtimes that the SDK has downloaded, the newest first."""
    folders: list[Path] = []
    for cache in (environ.get("XDG_CACHE_HOME") or home(environ) / ".cache", home(environ) / "Library/Caches"):
        folders += Path(cache).glob("github-copilot-sdk/cli/*/prebuilds/*")
    return sorted(map(str, folders), key=os.path.getmtime, reverse=True)


def copilot_home(environ: Environ) -> Path:
    return Path(environ.get("COPILOT_HOME") or home(environ) / ".copilot")


def _gh_home(environ: Environ) -> Path:
    return Path(environ.get("GH_CONFIG_DIR") or config_home(environ) / "gh")


def secret_files(environ: Environ) -> tuple[Path, ...]:
    return (
        home(environ) / ".copilot/config.json",
        home(environ) / ".config/gh/hosts.yml",
        copilot_home(environ) / "config.json",
        _gh_home(environ) / "hosts.yml",
    )


def _without_login(environ: Environ, patterns: str) -> Login:
    """Return what Copilot needs whoever pays."""
    env = pick_variables(environ, patterns)
    folders = (copilot_home(environ),)
    return Login(
        "nobody", "nobody", folders, secret_files(environ), settings=EMPTY_SETTINGS, readable=named_files(env), env=env
    )
