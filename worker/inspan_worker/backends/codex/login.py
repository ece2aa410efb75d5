"""The codex program: which login it will use, and the variables that it gets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from inspan_worker.backends.runtime_settings import Environ, home, keyring, named_files, pick_variables, read_settings
from inspan_worker.login import Login

VARIABLES = "CODEX_HOME CODEX_API_KEY CODEX_CA_CERTIFICATE OPENAI_*"
EMPTY_SETTINGS = {"config.toml": "", "AGENTS.md": ""}
LOGGED_IN = "your Codex login"


def find_login(environ: Environ) -> Login:
    """Look for a login in the order in which Codex does."""
    folder = codex_home(environ)
    config = read_config(environ)
    provider = config.get("model_provider", "openai")
    provider_key = config.get("model_providers", {}).get(provider, {}).get("env_key", "")
    env = pick_variables(environ, f"{VARIABLES} {provider_key}")
    base = Login(
        "nobody",
        "nobody",
        (folder,),
        secret_files(environ),
        settings=EMPTY_SETTINGS,
        readable=named_files(env),
        env=env,
    )
    has_token_file = (folder / "auth.json").exists()

    if provider != "openai":
        return replace(base, kind="endpoint", label=f"Codex's provider {provider!r}", in_place=has_token_file)
    if environ.get("CODEX_API_KEY"):
        return replace(base, kind="key", label="CODEX_API_KEY")
    if has_token_file or config.get("cli_auth_credentials_store"):
        readable = (*base.readable, *keyring(environ))
        return replace(base, kind="subscription", label=LOGGED_IN, in_place=has_token_file, readable=readable)
    if key := environ.get("OPENAI_API_KEY"):
        return replace(base, kind="key", label="OPENAI_API_KEY", env={**env, "CODEX_API_KEY": key})
    return base


def secret_files(environ: Environ) -> tuple[Path, ...]:
    return home(environ) / ".codex/auth.json", codex_home(environ) / "auth.json"


def read_config(environ: Environ) -> dict[str, Any]:
    return read_settings(codex_home(environ) / "config.toml")


def codex_home(environ: Environ) -> Path:
    return Path(environ.get("CODEX_HOME") or home(environ) / ".codex")
