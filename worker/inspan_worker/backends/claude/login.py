"""The claude program: where it is, which login it will use, and the variables that it gets."""

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspan_core.errors import UnfitError
from inspan_worker.backends.runtime_settings import (
    Environ,
    config_home,
    home,
    named_files,
    pick_variables,
    read_settings,
)
from inspan_worker.login import Login

# Not all of CLAUDE_CODE_*: when Claude starts inspan, some describe that agent's session.
VARIABLES = (
    "ANTHROPIC_* CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_*_AUTH "
    "CLAUDE_CODE_CLIENT_* CLAUDE_CODE_DISABLE_* CLAUDE_CODE_MAX_* CLAUDE_CODE_SUBAGENT_MODEL MAX_THINKING_TOKENS "
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS "
    "API_TIMEOUT_MS DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING DISABLE_TELEMETRY DISABLE_PROMPT_CACHING*"
)
MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
MANAGED_SETTINGS = Path(MANAGED, "managed-settings.json")
EMPTY_SETTINGS = {"settings.json": "{}\n", "CLAUDE.md": ""}
ACCOUNT_FIELDS = ("oauthAccount", "primaryApiKey", "userID", "hasCompletedOnboarding")
LOGGED_IN = "your Claude login"


@dataclass(frozen=True)
class Cloud:
    label: str
    variables: str
    folder: Callable[[Environ], Path]
    """Where the cloud's own tools keep their login."""


CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": Cloud("your Amazon Bedrock account", "AWS_*", lambda environ: home(environ) / ".aws"),
    "CLAUDE_CODE_USE_VERTEX": Cloud(
        "your Google Vertex AI account",
        "GOOGLE_* GCLOUD_* CLOUDSDK_* CLOUD_ML_* VERTEX_*",
        lambda environ: config_home(environ) / "gcloud",
    ),
    "CLAUDE_CODE_USE_FOUNDRY": Cloud(
        "your Microsoft Foundry account", "AZURE_*", lambda environ: home(environ) / ".azure"
    ),
}


def find_login(environ: Environ) -> Login:
    """Look for a login in the order in which Claude does."""
    folder = claude_home(environ)
    settings = login_settings(environ)
    variables = {**environ, **settings.get("env", {})}
    are_set = {name for name, value in variables.items() if value not in ("", "0")}

    for switch, cloud in CLOUDS.items():
        if switch in are_set:
            base = _without_login(environ, settings, f"{VARIABLES} {cloud.variables}")
            return replace(base, kind="cloud", label=cloud.label, readable=(*base.readable, cloud.folder(environ)))

    base = _without_login(environ, settings, VARIABLES)
    for key in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if key in are_set:
            return replace(base, kind="key", label=key)
    if "CLAUDE_CODE_OAUTH_TOKEN" in are_set:
        return replace(base, kind="subscription", label="CLAUDE_CODE_OAUTH_TOKEN")
    profiles = config_home(environ) / "anthropic"
    by_profile = replace(base, kind="key", folders=(profiles,), in_place=True, settings={})
    if "ANTHROPIC_PROFILE" in are_set:
        return replace(by_profile, label="ANTHROPIC_PROFILE")
    if settings.get("apiKeyHelper"):
        return replace(base, kind="key", label="the apiKeyHelper in your Claude settings")

    # macOS keeps the token in the keychain, and only the account's name in this file.
    state_file = state_path(environ)
    state = read_settings(state_file)
    if "oauthAccount" in state or "primaryApiKey" in state or (folder / ".credentials.json").exists():
        user = state.get("oauthAccount") or {}
        account = json.dumps([user.get("accountUuid"), user.get("organizationUuid"), state.get("primaryApiKey")])
        excerpts = _account(state_file, state)
        return replace(base, kind="subscription", label=LOGGED_IN, in_place=True, excerpts=excerpts, account=account)
    if profiles.is_dir():
        return replace(by_profile, label="your Anthropic profile")
    return base


def login_settings(environ: Environ) -> dict[str, Any]:
    return read_settings(claude_home(environ) / "settings.json") | read_settings(MANAGED_SETTINGS)


def find_program(environ: Environ) -> str:
    folders = [environ.get("PATH", "")]
    sdk = importlib.util.find_spec("claude_agent_sdk")
    if sdk and sdk.origin:
        folders.insert(0, str(Path(sdk.origin).with_name("_bundled")))
    if found := shutil.which("claude", path=os.pathsep.join(folders)):
        return found
    raise UnfitError("The claude program is missing.", "Install it: npm install -g @anthropic-ai/claude-code")


def claude_home(environ: Environ) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home(environ) / ".claude")


def state_path(environ: Environ) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home(environ), ".claude.json")


def secret_files(environ: Environ) -> tuple[Path, ...]:
    return (
        home(environ) / ".claude/.credentials.json",
        home(environ) / ".claude.json",
        claude_home(environ) / ".credentials.json",
        state_path(environ),
    )


def _without_login(environ: Environ, settings: dict[str, Any], patterns: str) -> Login:
    """Return what Claude needs whoever pays. It reads the variables in its settings by itself."""
    env = pick_variables(environ, patterns)
    in_settings = pick_variables({name: str(value) for name, value in settings.get("env", {}).items()}, patterns)
    return Login(
        "nobody",
        "nobody",
        (claude_home(environ),),
        secret_files(environ),
        settings=EMPTY_SETTINGS,
        readable=named_files(env | in_settings),
        env=env,
        account=json.dumps([in_settings, settings.get("apiKeyHelper")], sort_keys=True),
    )


def _account(state_file: Path, state: dict[str, Any]) -> dict[Path, str]:
    """The rest of the file holds the user's projects, and the keys of their MCP servers."""
    account = {name: value for name, value in state.items() if name in ACCOUNT_FIELDS}
    if not account:
        return {}
    return {state_file: json.dumps(account)}
