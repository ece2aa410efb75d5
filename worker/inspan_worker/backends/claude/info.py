"""What is known of the `claude` backend without its SDK."""

import re
from collections.abc import Mapping
from pathlib import Path

from inspan_worker.backends.backend_info import SDK_FEATURES, BackendInfo
from inspan_worker.backends.claude import extras
from inspan_worker.backends.claude.login import CLOUDS, find_login, find_program, secret_files
from inspan_worker.backends.family import Family
from inspan_worker.login import Login

MODEL_VARIABLE = "CLAUDE_AGENT_MODEL"
CLAUDES_OWN = re.compile(r"claude|haiku|sonnet|opus|fable|mythos|^(default|best)\b", re.IGNORECASE)
FAMILY = Family(
    "claude",
    find_login,
    secret_files,
    ("Claude has no login.", "Run `claude` and log in, or set ANTHROPIC_API_KEY."),
    live_usage=True,
    model_aliases=("haiku", "sonnet", "opus"),
    cloud_switches=tuple(CLOUDS),
    users_instructions=extras.users_instructions,
    repository_extras=extras.of_repository,
    users_extras=extras.of_user,
)


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    find_program(environ)
    return FAMILY.require_login(environ)


def _model_to_price(environ: Mapping[str, str], model: str | None) -> str | None:
    """Only another maker's model, behind a gateway, needs the table. Claude says at the first call if it knows one."""
    model = model or environ.get(MODEL_VARIABLE) or environ.get("ANTHROPIC_MODEL")
    if not model or CLAUDES_OWN.search(model) or find_login(environ).kind == "cloud":
        return None
    return model


INFO = BackendInfo(
    login=_login,
    features=SDK_FEATURES,
    prompt_template=Path(__file__).with_name("prompt.md"),
    reads_web=lambda environ: True,
    model_variable=MODEL_VARIABLE,
    choose_model=_model_to_price,
    family=FAMILY,
    is_sdk=True,
    target=f"{__package__}.claude:Claude",
    modules=("claude_agent_sdk",),
    extra="claude",
)
