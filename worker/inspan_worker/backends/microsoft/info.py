"""What is known of the `microsoft` backend, and of a user's own agent, without the SDK."""

from collections.abc import Mapping
from pathlib import Path

from inspan_worker.backends.backend_info import SDK_FEATURES, BackendInfo
from inspan_worker.backends.route import find_route
from inspan_worker.login import Login

MODEL_VARIABLE = "MICROSOFT_AGENT_MODEL"
MODULES = ("agent_framework", "agent_framework_openai")
SERVED = f"{__package__}.served:Served"


def served_info(agent: str) -> BackendInfo:
    """`agent` is the `module:object` of one item of INSPAN_AGENTS."""
    login = Login("own", f"the login of {agent}")
    return BackendInfo(login=lambda *_: login, target=SERVED, modules=MODULES, extra="microsoft")


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    if client := environ.get("INSPAN_CHAT_CLIENT"):
        return Login("own", f"the login of {client}")
    return find_route(environ, model, MODEL_VARIABLE).login


def _choose_model(environ: Mapping[str, str], model: str | None) -> str | None:
    if environ.get("INSPAN_CHAT_CLIENT"):
        return None
    return find_route(environ, model, MODEL_VARIABLE).model


INFO = BackendInfo(
    login=_login,
    features=SDK_FEATURES,
    prompt_template=Path(__file__).with_name("prompt.md"),
    model_variable=MODEL_VARIABLE,
    choose_model=_choose_model,
    is_sdk=True,
    target=f"{__package__}.microsoft:Microsoft",
    modules=MODULES,
    extra="microsoft",
)
