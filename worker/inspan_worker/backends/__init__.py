"""The registry of backends. Nothing here imports an SDK but `load`."""

import importlib.util
import os
import pkgutil
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from inspan_core.errors import InputError, UnfitError, suggest
from inspan_worker.backends import logins

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from inspan_core.job.agent_options import AgentOptions
    from inspan_worker.backends.protocol import Backend

FEATURES = {
    "tools": ("tools", "mcp_servers", "on_question", "max_turns"),
    "permit": ("on_permission", "before_tool"),
    "builtin_tools": ("builtin_tools",),
    "instructions_mode": ("instructions_mode",),
    "provider_options": ("provider_options",),
    "script": ("script",),
    "retry": ("retries", "retry_delay_s"),
}
"""What a backend can declare, and the options that need it. Conversation honours every other option by itself."""

IMPORTING = threading.RLock()
"""SDKs share packages whose imports are circular, so two threads must not import them at once."""

MICROSOFT_MODULES = ("agent_framework", "agent_framework_openai")
SERVED = f"{__name__}.microsoft.served:Served"
SDK = frozenset(FEATURES) - {"script"}


@dataclass(frozen=True)
class Entry:
    target: str
    login: Callable[[Mapping[str, str], str, str | None], str]
    features: frozenset[str] = frozenset()
    modules: tuple[str, ...] = ()


BUILT_IN = {
    "claude": Entry(f"{__name__}.claude:Claude", logins.claude, SDK, ("claude_agent_sdk",)),
    "copilot": Entry(f"{__name__}.copilot:Copilot", logins.copilot, SDK, ("copilot",)),
    "microsoft": Entry(f"{__name__}.microsoft:Microsoft", logins.microsoft, SDK, MICROSOFT_MODULES),
    "mini": Entry(f"{__name__}.mini:Mini", logins.mini, SDK),
    "cli": Entry(f"{__name__}.cli:Cli", logins.cli),
    "mock": Entry(f"{__name__}.mock:Mock", logins.nobody, SDK - {"provider_options"} | {"script"}),
}


LOADED: "dict[str, type[Backend]]" = {}
"""The built-in backends that `load` has imported, for callers that must not block."""


def names() -> list[str]:
    return [*BUILT_IN, *sorted({*_plugins().names, *_served()} - BUILT_IN.keys())]


def load(name: str) -> "type[Backend]":
    """Import a backend and its SDK, which can take seconds."""
    entry = require(name)
    backend: type[Backend] = import_late(entry.target)
    if name in BUILT_IN:
        LOADED[name] = backend
    return type(name, (backend,), {"target": _served()[name]}) if entry.target == SERVED else backend


def check(name: str, environ: Mapping[str, str], *, agent_binary: str = "claude", model: str | None = None) -> str:
    """Return which login pays for a backend, or raise UnfitError with what is missing. It asks no provider."""
    return require(name).login(environ, agent_binary, model)


def features(name: str) -> frozenset[str]:
    return _entry(name).features


def takes_tools(name: str) -> bool:
    return "tools" in features(name)


def check_options(name: str, options: "AgentOptions", also: Iterable[str] = ()) -> None:
    """Refuse what a backend cannot honour. `also` names what is in use besides the options, such as `max_turns`."""
    fields = type(options).model_fields
    used = {*also, *(it for it in options.model_fields_set if getattr(options, it) != fields[it].default)}
    if not options.retries:  # any backend can give up at once
        used -= {*FEATURES["retry"]}
    for feature, needing in FEATURES.items():
        if feature not in features(name) and (refused := sorted(used.intersection(needing))):
            able = [other for other, entry in BUILT_IN.items() if feature in entry.features]
            raise InputError(
                f"The {name} backend cannot honour {' or '.join(refused)}. Leave that out, or use: {', '.join(able)}."
            )


def require(name: str) -> Entry:
    """Raise unless the backend exists and its SDK is installed."""
    entry = _entry(name)
    if not all(map(importlib.util.find_spec, entry.modules)):
        extra = name if name in BUILT_IN else "microsoft"
        raise UnfitError(f"The {name} backend's SDK is not installed. Install it: pip install 'inspan[{extra}]'")
    return entry


def _entry(name: str) -> Entry:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if target := _served().get(name):
        return Entry(SERVED, lambda *_: f"the login of {target}", frozenset(), MICROSOFT_MODULES)
    if name not in _plugins().names:
        raise InputError(f"There is no backend {name!r}. {suggest(name, names())}")
    plugin = _plugins()[name]
    try:
        backend = plugin.load()
    except (ImportError, AttributeError) as error:
        raise UnfitError(f"The {name} backend ({plugin.value}) cannot be loaded: {error}. Reinstall it.") from error
    login = getattr(backend, "login", lambda *_: f"the {name} backend's own login")
    return Entry(plugin.value, login, frozenset(getattr(backend, "features", ())))


def _served() -> dict[str, str]:
    """Return the Agent Framework agents that this process's settings name."""
    items = os.environ.get("INSPAN_AGENTS", "").replace(",", " ").split()
    if wrong := [item for item in items if not re.fullmatch(r"[\w-]+=[\w.]+:[\w.]+", item)]:
        raise InputError(f"INSPAN_AGENTS holds {wrong[0]!r}. Write each agent as NAME=module:object.")
    return dict(item.split("=") for item in items)


@cache
def import_late(target: str) -> Any:
    """Import `module:name` for its first use. This blocks."""
    with IMPORTING:
        return pkgutil.resolve_name(target)


@cache
def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group="inspan.backends")
