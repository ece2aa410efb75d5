"""The registry of backends. Nothing here imports an SDK but `load`."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from inspan_core.errors import InputError, UnfitError, suggest
from inspan_core.job.agent_options import AgentOptions
from inspan_worker.backends.backend_info import BARE_TEMPLATE, DEFAULT_AGENT_BINARY, FEATURES, BackendInfo
from inspan_worker.backends.claude import info as claude
from inspan_worker.backends.cli import info as cli
from inspan_worker.backends.cli.families import family_of
from inspan_worker.backends.codex import info as codex
from inspan_worker.backends.copilot import info as copilot
from inspan_worker.backends.importing import import_late
from inspan_worker.backends.microsoft import info as microsoft
from inspan_worker.backends.mini import info as mini
from inspan_worker.backends.mock import info as mock
from inspan_worker.backends.protocol import Backend
from inspan_worker.login import Login

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint, EntryPoints

BUILT_IN = {
    "claude": claude.INFO,
    "copilot": copilot.INFO,
    "microsoft": microsoft.INFO,
    "mini": mini.INFO,
    "codex": codex.INFO,
    "cli": cli.INFO,
    "mock": mock.INFO,
}
AGENT_FRAMEWORK_BACKEND = "microsoft"
"""The backend that brings Microsoft Agent Framework. `create_agent` takes it where none is named."""
NO_LOGIN_BACKEND = "mock"
"""The backend for a worker that is to call no model."""
EVAL_BACKEND = "mini"
"""The backend that runs EVAL_MODEL, which may be any model that litellm reaches."""

LOADED: dict[str, type[Backend]] = {}
"""The built-in backends that `load` has imported, for callers that must not block."""


def names() -> list[str]:
    added = {*_plugins().names, *_served()} - BUILT_IN.keys()
    return [*BUILT_IN, *sorted(added)]


def sdks() -> list[str]:
    """Return the built-in backends that put a real model behind every feature."""
    return [name for name, backend in BUILT_IN.items() if backend.is_sdk]


def default_for(agent_binary: str) -> str:
    """Return the backend of a workstream that names none. An empty binary stands for the default one."""
    agent_binary = agent_binary or DEFAULT_AGENT_BINARY
    for name, backend in BUILT_IN.items():
        if backend.is_chosen_by_binary and backend.family and backend.family.name == agent_binary:
            return name
    return "cli"


def info(name: str, agent_binary: str | None = None) -> BackendInfo:
    """Describe a backend. With `agent_binary`, one that runs that binary has its family and its live usage."""
    backend = _declared(name)
    if backend.runs_agent_binary and agent_binary and (family := family_of(agent_binary)):
        return replace(backend, family=family, live_usage=family.live_usage)
    return backend


def require(name: str) -> BackendInfo:
    """Raise unless the backend exists and its SDK is installed."""
    backend = info(name)
    for module in backend.modules:
        if not importlib.util.find_spec(module):
            fix = f"pip install 'inspan[{backend.extra}]'" if backend.extra else f"it needs the module {module}"
            raise UnfitError(f"The {name} backend's SDK is not installed.", f"Install it: {fix}")
    return backend


def load(name: str) -> type[Backend]:
    """Import a backend and its SDK, which can take seconds."""
    target = require(name).target
    backend_type: type[Backend] = import_late(target)
    if name in BUILT_IN:
        LOADED[name] = backend_type
    if target == microsoft.SERVED:
        return type(name, (backend_type,), {"target": _served()[name]})
    return backend_type


def check(name: str, environ: Mapping[str, str], *, agent_binary: str | None = None, model: str | None = None) -> Login:
    """Return the login that pays for a backend, or raise UnfitError with what is missing. It asks no provider."""
    backend = require(name)
    return backend.login(environ, agent_binary or backend.default_agent_binary, model)


def features(name: str) -> frozenset[str]:
    return info(name).features


def takes_tools(name: str) -> bool:
    return "tools" in features(name)


def check_options(name: str, options: AgentOptions, also: Iterable[str] = ()) -> None:
    """Refuse what a backend cannot honour. `also` names what is in use besides the options, such as `max_turns`."""
    used = set(also)
    fields = type(options).model_fields
    for option in options.model_fields_set:
        if getattr(options, option) != fields[option].default:
            used.add(option)
    if not options.retries:  # any backend can give up at once
        used -= set(FEATURES["retry"])
    honoured = features(name)
    for feature, needing in FEATURES.items():
        refused = sorted(used.intersection(needing))
        if refused and feature not in honoured:
            able = [other for other, backend in BUILT_IN.items() if feature in backend.features]
            raise InputError(
                f"The {name} backend cannot honour {' or '.join(refused)}. Leave that out, or use: {', '.join(able)}."
            )


def runtime_locations(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with which the installed runtimes are still found under another HOME."""
    variables: dict[str, str] = {}
    for backend in BUILT_IN.values():
        if backend.locate_runtime:
            with contextlib.suppress(UnfitError):
                variables |= backend.locate_runtime(environ)
    return variables


def _declared(name: str) -> BackendInfo:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if agent := _served().get(name):
        return microsoft.served_info(agent)
    if name not in _plugins().names:
        raise InputError(f"There is no backend {name!r}. {suggest(name, names())}")
    return _plugin_info(_plugins()[name])


def _plugin_info(plugin: "EntryPoint") -> BackendInfo:
    """A plugin declares an `info`, or else any of `features`, `login` and `prompt_template`."""
    try:
        backend_type = plugin.load()
    except (ImportError, AttributeError) as error:
        raise UnfitError(
            f"The {plugin.name} backend ({plugin.value}) cannot be loaded: {error}.", "Reinstall it."
        ) from error
    declared = getattr(backend_type, "info", None)
    if isinstance(declared, BackendInfo):
        return replace(declared, target=plugin.value)

    def login(*arguments: Any) -> Login:
        if not hasattr(backend_type, "login"):
            return Login("own", f"the {plugin.name} backend's own login")
        found = backend_type.login(*arguments)
        return found if isinstance(found, Login) else Login("own", found)

    return BackendInfo(
        login=login,
        features=frozenset(getattr(backend_type, "features", ())),
        prompt_template=getattr(backend_type, "prompt_template", BARE_TEMPLATE),
        target=plugin.value,
    )


def _served() -> dict[str, str]:
    """Return the Agent Framework agents that this process's settings name."""
    agents = {}
    for item in os.environ.get("INSPAN_AGENTS", "").replace(",", " ").split():
        if not re.fullmatch(r"[\w-]+=[\w.]+:[\w.]+", item):
            raise InputError(f"INSPAN_AGENTS holds {item!r}. Write each agent as NAME=module:object.")
        name, agent = item.split("=")
        agents[name] = agent
    return agents


@cache
def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group="inspan.backends")
