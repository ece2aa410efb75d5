"""What is known of the `mock` backend."""

from collections.abc import Mapping
from pathlib import Path

from inspan_worker.backends.backend_info import FEATURES, BackendInfo
from inspan_worker.login import Login


def _login(environ: Mapping[str, str], agent_binary: str, model: str | None) -> Login:
    return Login("nobody", "nobody (a scripted model)")


INFO = BackendInfo(
    login=_login,
    features=frozenset(FEATURES) - {"provider_options"},
    prompt_template=Path(__file__).with_name("prompt.md"),  # no `$repository`, since a script reads no instructions
    target=f"{__package__}.mock:Mock",
)
