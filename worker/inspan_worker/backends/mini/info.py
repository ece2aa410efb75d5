"""What is known of the `mini` backend without importing litellm."""

from collections.abc import Mapping
from pathlib import Path

from inspan_worker.backends.backend_info import SDK_FEATURES, BackendInfo
from inspan_worker.backends.route import find_route
from inspan_worker.login import Login

MODEL_VARIABLE = "MINI_MODEL"


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    return find_route(environ, model, MODEL_VARIABLE).login


def _choose_model(environ: Mapping[str, str], model: str | None) -> str:
    return find_route(environ, model, MODEL_VARIABLE).model


INFO = BackendInfo(
    login=_login,
    features=SDK_FEATURES,
    prompt_template=Path(__file__).with_name("prompt.md"),
    model_variable=MODEL_VARIABLE,
    choose_model=_choose_model,
    is_sdk=True,
    target=f"{__package__}.mini:Mini",
)
