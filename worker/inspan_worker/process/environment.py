"""The environment of all that runs in a workspace: an allow-list of the worker's own."""

import os
import re
import socket
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_core.run.run_settings import RunSettings
from inspan_worker.process.credentials import without_credentials
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.python_path import redirect
from inspan_worker.process.toolchain import toolchain_variables

ALLOWED = frozenset(
    """
    HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO AWS_CA_BUNDLE
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX PIP_TRUSTED_HOST PIP_CERT PIP_CONFIG_FILE
    UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_NATIVE_TLS UV_OFFLINE
    NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE NPM_CONFIG_UPDATE_NOTIFIER COREPACK_NPM_REGISTRY YARN_REGISTRY
    GOPROXY GOPRIVATE GONOSUMDB GOSUMDB GOPATH
    PYENV_ROOT PYENV_VERSION NVM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR RBENV_ROOT SDKMAN_DIR
    RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_HOME DOTNET_ROOT DO_NOT_TRACK
    """.split()  # noqa: SIM905
)
_recent_ports: deque[int] = deque(maxlen=2000)


def environment(
    environ: Mapping[str, str], settings: RunSettings, workspace: Path, checkouts: list[Path]
) -> dict[str, str]:
    """`checkouts` are the submitter's own copies of the code, as far as they are on this machine."""
    if missing := [name for name in settings.env if name not in environ]:
        raise UnfitError(f"workspace.env names {', '.join(missing)}, which the worker does not have. Set it there.")
    env = allowed_variables(environ) | {name: environ[name] for name in settings.env}
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    for checkout in checkouts:
        folders, imports = redirect(folders, environ, checkout, workspace)
        if imports:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*imports, env.get("PYTHONPATH")]))
    path = os.pathsep.join(folders)
    return env | settings.nesting | {"PATH": path, "PORT": str(_free_port()), "GIT_TERMINAL_PROMPT": "0"}


def path_in(workspace: Path, folder: str, path: str) -> str:
    """Return the PATH of commands that start in a folder: the nearest virtual environment comes first."""
    environments = [workspace / above / ".venv" / "bin" for above in (Path(folder), *Path(folder).parents)]
    return os.pathsep.join([*map(str, environments), path])


def allowed_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return them without the credentials in their values. A proxy's URL keeps its own: nothing works without that."""
    allowed = {}
    for name, value in environ.items():
        if name.upper() in ALLOWED:
            is_proxy = re.fullmatch("(https?|all)_proxy", name.lower())
            allowed[name] = without_credentials(value) if "://" in value and not is_proxy else value
    secrets = Masker(secrets_in(environ)).secrets
    return allowed | {name: without_credentials(value, secrets) for name, value in toolchain_variables(environ).items()}


def with_credentials(environ: Mapping[str, str]) -> dict[str, str]:
    """Return, whole, the allowed variables that hold any."""
    return {name: environ[name] for name, value in allowed_variables(environ).items() if value != environ[name]}


def _free_port() -> int:
    """A port that was given out may stay unbound for hours, and the system would offer it again."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port
