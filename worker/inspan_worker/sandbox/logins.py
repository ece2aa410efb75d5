"""Where each agent runtime keeps its login, and so what its sandbox has to show."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from inspan_worker.backends.logins import runtimes

CLAUDE_ACCOUNT = ("oauthAccount", "primaryApiKey", "userID", "hasCompletedOnboarding")


@dataclass(frozen=True)
class LoginPlaces:
    folders: list[Path] = field(default_factory=list)
    holds_login: bool = True
    """Whether the folders have to be the real ones, and writable, because a token is refreshed there."""
    settings: dict[str, str] = field(default_factory=dict)
    """The files in them that make the runtime run or read something, each with its empty form."""
    files: list[Path] = field(default_factory=list)
    excerpts: dict[Path, str] = field(default_factory=dict)
    """Files of which only a part is shown."""


def login_places(backend: str, binary: str, environ: Mapping[str, str]) -> LoginPlaces:
    home = Path(environ.get("HOME") or Path.home())
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    family = backend if backend != "cli" else runtimes.family(binary)
    if family is None:  # no way to know, but for where programs usually keep it
        name = Path(binary).name
        return LoginPlaces(
            [] if name in (".", "..") else [home / f".{name}", config / name, home / ".local/share" / name]
        )
    if family not in runtimes.LOGINS:
        return LoginPlaces()
    login = runtimes.LOGINS[family](environ)
    named = [
        Path(value) for name, value in login.env.items() if name.endswith(("_FILE", "_CREDENTIALS", "_CERT", "_KEY"))
    ]
    files = [path for path in named if path.is_absolute()]
    if "login" in (login.payer or "") and family != "claude" and (runtime := environ.get("XDG_RUNTIME_DIR")):
        files.append(Path(runtime, "bus"))  # the way to the keyring
    in_place = (login.payer or "").startswith("your ") and "account" not in (login.payer or "")
    if family == "claude":
        clouds = {"Bedrock": home / ".aws", "Vertex": config / "gcloud", "Foundry": home / ".azure"}
        files += [path for cloud, path in clouds.items() if cloud in (login.payer or "")]
        if "Anthropic profile" in (login.payer or "") or login.payer == "ANTHROPIC_PROFILE":
            return LoginPlaces([config / "anthropic"], files=files)
        state = Path(environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")
        account = {name: value for name, value in runtimes.read_settings(state).items() if name in CLAUDE_ACCOUNT}
        settings = {"settings.json": "{}\n", "CLAUDE.md": ""}
        excerpts = {state: json.dumps(account)} if account and in_place else {}
        return LoginPlaces([runtimes.claude_home(environ)], in_place, settings, files, excerpts)
    if family == "copilot":
        files += [Path(environ.get("GH_CONFIG_DIR") or config / "gh")] if login.payer == "your gh login" else []
        settings = {"settings.json": "{}\n", "copilot-instructions.md": ""}
        return LoginPlaces([runtimes.copilot_home(environ)], login.payer == "your Copilot login", settings, files)
    folder = Path(environ.get("CODEX_HOME") or home / ".codex")
    in_place = (folder / "auth.json").exists() and login.payer != "CODEX_API_KEY"
    return LoginPlaces([folder], in_place, {"config.toml": "", "AGENTS.md": ""}, files)
