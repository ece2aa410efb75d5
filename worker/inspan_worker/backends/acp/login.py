"""The logins of the agents that only this backend knows, and the variables that each of them gets."""

from dataclasses import replace
from pathlib import Path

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

EMPTY_SETTINGS = {"settings.json": "{}\n"}
ANY_PROVIDER = "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL OPENAI_API_KEY OPENAI_BASE_URL OPENROUTER_API_KEY GOOGLE_API_KEY"
"""For the agents that have no provider of their own."""


def gemini(environ: Environ) -> Login:
    folder = Path(environ.get("GEMINI_CLI_HOME") or home(environ)) / ".gemini"
    patterns = (
        "GEMINI_API_KEY GEMINI_MODEL GEMINI_CLI_HOME GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS "
        "GOOGLE_CLOUD_* GOOGLE_GENAI_* GOOGLE_*_BASE_URL"
    )
    base = _with_settings(environ, patterns, folder, "oauth_creds.json", "gemini-credentials.json")
    if environ.get("GOOGLE_GENAI_USE_VERTEXAI"):
        default_credentials = home(environ) / ".config/gcloud/application_default_credentials.json"
        return replace(base, kind="cloud", label="Vertex AI", readable=(*base.readable, default_credentials))
    return _first_found(base, "gemini", ("GEMINI_API_KEY",), environ)


def qwen(environ: Environ) -> Login:
    folder = Path(environ.get("QWEN_HOME") or home(environ) / ".qwen")
    keys = ("DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "OPENAI_API_KEY")
    patterns = f"QWEN_HOME QWEN_MODEL QWEN_USAGE_STATISTICS_ENABLED OPENAI_BASE_URL OPENAI_MODEL {' '.join(keys)}"
    return _first_found(_with_settings(environ, patterns, folder, "oauth_creds.json"), "qwen", keys, environ)


def opencode(environ: Environ) -> Login:
    """It has models that need no login, so it is never without one."""
    folder = Path(environ.get("XDG_DATA_HOME") or home(environ) / ".local/share") / "opencode"
    tokens = folder / "auth.json"
    env = pick_variables(environ, f"OPENCODE_API_KEY OPENCODE_CONFIG* OPENCODE_DISABLE_* {ANY_PROVIDER}")
    readable = [tokens, *(config_home(environ) / "opencode").glob("*.json*")]
    if settings := environ.get("OPENCODE_CONFIG"):
        readable.append(Path(settings))
    is_refreshed = '"oauth"' in read_text(tokens)
    return Login("own", "opencode's own login", (folder,), (tokens,), is_refreshed, readable=tuple(readable), env=env)


def goose(environ: Environ) -> Login:
    root = environ.get("GOOSE_PATH_ROOT")
    folder = Path(root, "config") if root else config_home(environ) / "goose"
    settings, tokens = folder / "config.yaml", folder / "secrets.yaml"
    env = pick_variables(environ, f"GOOSE_* OPENAI_HOST ANTHROPIC_HOST OLLAMA_HOST {ANY_PROVIDER}")
    readable = (settings, tokens, folder / "custom_providers", *keyring(environ))
    login = Login("own", "goose's own login", (folder,), (tokens,), readable=readable, env=env)
    if environ.get("GOOSE_PROVIDER") or "provider" in read_text(settings).lower():
        return login
    return replace(login, kind="nobody", label="nobody")


def _with_settings(environ: Environ, patterns: str, folder: Path, *token_files: str) -> Login:
    """Return what gemini, or its fork qwen, needs whoever pays."""
    env = pick_variables(environ, patterns)
    tokens = tuple(folder / name for name in token_files)
    readable = (folder / ".env", *named_files(env))
    return Login("nobody", "nobody", (folder,), tokens, settings=EMPTY_SETTINGS, readable=readable, env=env)


def _first_found(base: Login, name: str, keys: tuple[str, ...], environ: Environ) -> Login:
    """The way to log in that the user has chosen in the settings comes before any key."""
    (folder,) = base.folders
    settings = read_settings(folder / "settings.json")
    chosen = str(settings.get("security", {}).get("auth", {}).get("selectedType", ""))
    key = next((key for key in keys if environ.get(key)), None)
    has_token = any(path.exists() for path in base.secret_files)
    if "oauth" in chosen or (has_token and not chosen and not key):
        readable = (*base.readable, *keyring(environ))
        return replace(base, kind="subscription", label=f"your {name} login", in_place=True, readable=readable)
    if key:
        return replace(base, kind="key", label=key)
    if chosen or (folder / ".env").exists():
        return replace(base, kind="own", label=f"{name}'s own login")
    return base
