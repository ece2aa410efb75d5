"""Backends: adapters to agent runtimes. Nothing outside this folder names one, and only `load` imports an SDK."""

from inspan_worker.backends.backend_info import DEFAULT_AGENT_BINARY, BackendInfo
from inspan_worker.backends.importing import import_late
from inspan_worker.backends.programs import (
    cloud_switches,
    login_variables,
    nested_agents,
    secret_files,
    understands_model,
)
from inspan_worker.backends.registry import (
    AGENT_FRAMEWORK_BACKEND,
    BUILT_IN,
    EVAL_BACKEND,
    LOADED,
    check,
    check_options,
    default_for,
    features,
    info,
    load,
    names,
    require,
    runtime_locations,
    sdks,
    takes_tools,
)

__all__ = [
    "AGENT_FRAMEWORK_BACKEND",
    "BUILT_IN",
    "DEFAULT_AGENT_BINARY",
    "EVAL_BACKEND",
    "LOADED",
    "BackendInfo",
    "check",
    "check_options",
    "cloud_switches",
    "default_for",
    "features",
    "import_late",
    "info",
    "load",
    "login_variables",
    "names",
    "nested_agents",
    "require",
    "runtime_locations",
    "sdks",
    "secret_files",
    "takes_tools",
    "understands_model",
]
