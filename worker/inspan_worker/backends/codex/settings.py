"""What inspan lays over the user's `config.toml`."""

import json
from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.codex.login import read_config
from inspan_worker.backends.protocol import Setup
from inspan_worker.login import Login
from inspan_worker.process.masker import secret_names

Settings = dict[str, Any]

OPENAI_URL = "https://api.openai.com/v1"
NO_RETRIES = {"request_max_retries": 0, "stream_max_retries": 0}
"""Conversation retries. Left alone, Codex makes 30 requests for one 500."""
UNATTENDED = {
    "notify": [],
    "tools.experimental_request_user_input.enabled": False,
    # These call a model outside of a turn, or one whose cost Codex does not report.
    "features.goals": False,
    "features.memories": False,
    "features.image_generation": False,
    # These bring tools that act with the user's accounts.
    "features.apps": False,
    "features.plugins": False,
    "features.unbounded_connection_retries": False,
    # A snapshot is taken in a login shell, and written to disk with its variables.
    "features.shell_snapshot": False,
    # The guard has already chosen the variables.
    "shell_environment_policy.inherit": "all",
    "shell_environment_policy.ignore_default_excludes": True,
}
NO_OWN_TOOLS = {
    "agents.enabled": False,
    "features.multi_agent": False,
    "features.multi_agent_v2": False,
    "features.shell_tool": False,
    "features.sleep_tool": False,
    "features.view_image": False,
}


def for_any_call(setup: Setup, login_env: Mapping[str, str]) -> Settings:
    return {
        "allow_login_shell": False,  # it would replace the guard's PATH
        "project_doc_max_bytes": 0,
        "shell_environment_policy.exclude": secret_names(login_env, setup.guard.env),
    }


def for_app_server(setup: Setup, login: Login) -> Settings:
    config = read_config(setup.environ)
    settings = for_any_call(setup, login.env) | UNATTENDED | _provider(config, login)
    if servers := config.get("mcp_servers"):
        settings["mcp_servers"] = {name: {"enabled": False} for name in servers}
    if setup.guard.sandbox:  # which hides some of the user's databases, and the transcripts that they list
        settings["sqlite_home"] = str(setup.guard.scratch / "codex-state")
    if takes_workspace_tools(setup):
        settings |= NO_OWN_TOOLS
        if _asks_for_leave(setup) or "web" not in (setup.options.builtin_tools or ()):
            settings["web_search"] = "disabled"
    return settings


def takes_workspace_tools(setup: Setup) -> bool:
    """Codex reads and searches only through its shell, does not ask before every tool, and passes on no reason."""
    return _asks_for_leave(setup) or setup.options.builtin_tools is not None


def as_arguments(settings: Settings) -> list[str]:
    return [f"--config={name}={_toml(value)}" for name, value in settings.items()]


def dotted(settings: Mapping[str, Any]) -> Settings:
    """Name each value by its whole path. A table would take the place of what inspan has set in that table."""
    flat: Settings = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in dotted(value).items()}
        else:
            flat[name] = value
    return flat


def _asks_for_leave(setup: Setup) -> bool:
    return bool(setup.hooks.on_permission or setup.hooks.before_tool)


def _provider(config: Settings, login: Login) -> Settings:
    """A provider that is built into Codex cannot be changed, so it keeps its own retries."""
    if login.kind == "key":  # unlike `codex exec`, the app server reads no key from a variable
        with_key = {
            "name": "OpenAI",
            "base_url": config.get("openai_base_url") or login.env.get("OPENAI_BASE_URL", OPENAI_URL),
            "env_key": "CODEX_API_KEY",
            "env_http_headers": {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"},
        }
        return {"model_provider": "inspan", "model_providers.inspan": with_key | NO_RETRIES}
    name = config.get("model_provider", "")
    if name in config.get("model_providers", {}) and not name.startswith("amazon-bedrock"):
        return {"model_providers": {name: NO_RETRIES}}
    return {}


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{_toml(name)}={_toml(inner)}" for name, inner in value.items()]
        return "{" + ",".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)
