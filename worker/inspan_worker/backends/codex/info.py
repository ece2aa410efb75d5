"""What is known of the `codex` backend without its SDK."""

from collections.abc import Mapping
from pathlib import Path

from inspan_worker.backends.backend_info import SDK_FEATURES, BackendInfo
from inspan_worker.backends.codex import extras
from inspan_worker.backends.codex.login import find_login, read_config, secret_files
from inspan_worker.backends.family import Family
from inspan_worker.login import Login

MODEL_VARIABLE = "CODEX_MODEL"
FAMILY = Family(
    "codex",
    find_login,
    secret_files,
    ("Codex has no login.", "Run `codex login`, or set CODEX_API_KEY."),
    read_by_itself=extras.users_instructions,
    users_extras=extras.of_user,
)


def choose_model(environ: Mapping[str, str], model: str | None) -> str | None:
    return model or environ.get(MODEL_VARIABLE) or read_config(environ).get("model")


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    return FAMILY.require_login(environ)


INFO = BackendInfo(
    login=_login,
    features=SDK_FEATURES,
    prompt_template=Path(__file__).with_name("prompt.md"),
    reads_web=lambda environ: True,
    model_variable=MODEL_VARIABLE,
    choose_model=choose_model,
    family=FAMILY,
    is_chosen_by_binary=False,
    default_agent_binary="codex",
    is_sdk=True,
    target=f"{__package__}.codex:Codex",
    modules=("openai_codex", "codex_cli_bin"),
    extra="codex",
)
