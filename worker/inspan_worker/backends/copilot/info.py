"""What is known of the `copilot` backend without its SDK."""

from collections.abc import Mapping
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_worker.backends import prices
from inspan_worker.backends.backend_info import SDK_FEATURES, BackendInfo
from inspan_worker.backends.copilot import extras
from inspan_worker.backends.copilot.login import find_login, find_program, secret_files
from inspan_worker.backends.copilot.usage import own_name
from inspan_worker.backends.family import Family
from inspan_worker.login import Login

MODEL_VARIABLE = "COPILOT_MODEL"
FAMILY = Family(
    "copilot",
    find_login,
    secret_files,
    ("Copilot has no login.", "Run `copilot login` or `gh auth login`, or set COPILOT_GITHUB_TOKEN."),
    users_instructions=extras.users_instructions,
    repository_extras=extras.of_repository,
    users_extras=extras.of_user,
)


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    find_program(environ)
    login = FAMILY.require_login(environ)
    if login.kind == "endpoint" and not (model or environ.get(MODEL_VARIABLE)):
        raise UnfitError("COPILOT_PROVIDER_BASE_URL needs a model.", "Set COPILOT_MODEL, or the workstream's model.")
    return login


def _model_to_price(environ: Mapping[str, str], model: str | None) -> str | None:
    model = model or environ.get(MODEL_VARIABLE)
    if model and not prices.has_price(model) and prices.has_price(own_name(model)):
        return own_name(model)
    return model


def _reads_web(environ: Mapping[str, str]) -> bool:
    return environ.get("COPILOT_OFFLINE", "").lower() not in ("true", "1")


def _locate_runtime(environ: Mapping[str, str]) -> dict[str, str]:
    return {"COPILOT_CLI_PATH": find_program(environ)}


INFO = BackendInfo(
    login=_login,
    features=SDK_FEATURES,
    prompt_template=Path(__file__).with_name("prompt.md"),
    reads_web=_reads_web,
    model_variable=MODEL_VARIABLE,
    choose_model=_model_to_price,
    family=FAMILY,
    default_agent_binary="copilot",
    is_sdk=True,
    locate_runtime=_locate_runtime,
    target=f"{__package__}.copilot:Copilot",
    modules=("copilot",),
    extra="copilot",
)
