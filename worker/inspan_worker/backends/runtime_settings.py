"""Reading an agent program's variables and files, to find its login."""

import json
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Environ = Mapping[str, str]

# Keychains find their user through the first four. The rest keep a runtime off the network.
EVERY_RUNTIME = (
    "USER LOGNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_CACHE_HOME "
    "DO_NOT_TRACK AWS_EC2_METADATA_DISABLED npm_config_update_notifier"
)
PATH_SUFFIXES = ("_FILE", "_CREDENTIALS", "_CERT", "_KEY")


def home(environ: Environ) -> Path:
    return Path(environ.get("HOME") or Path.home())


def config_home(environ: Environ) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or home(environ) / ".config")


def pick_variables(environ: Environ, patterns: str) -> dict[str, str]:
    """Return the variables that match one of the patterns, and those that every runtime gets."""
    wanted = f"{EVERY_RUNTIME} {patterns}".split()
    picked = {}
    for name, value in environ.items():
        if value and any(fnmatchcase(name, pattern) for pattern in wanted):
            picked[name] = value
    return picked


def named_files(env: Environ) -> tuple[Path, ...]:
    """Return the credentials and certificates that a runtime's variables point to."""
    files = []
    for name, value in env.items():
        if name.endswith(PATH_SUFFIXES) and Path(value).is_absolute():
            files.append(Path(value))
    return tuple(files)


def keyring(environ: Environ) -> tuple[Path, ...]:
    """Return the socket that leads to the desktop's keyring, if there is one."""
    if runtime_folder := environ.get("XDG_RUNTIME_DIR"):
        return (Path(runtime_folder, "bus"),)
    return ()


def read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def read_settings(path: Path) -> dict[str, Any]:
    return parse_settings(read_text(path), is_toml=path.suffix == ".toml")


def parse_settings(text: str, *, is_toml: bool = False) -> dict[str, Any]:
    """Read a runtime's settings. If they are broken, the runtime will say so better."""
    text = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("//"))
    try:
        if is_toml:
            return tomllib.loads(text)
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}
