"""What is known of the `cli` backend before an agent binary is chosen."""

from pathlib import Path

from inspan_worker.backends.backend_info import BackendInfo
from inspan_worker.backends.cli.login import require_login

INFO = BackendInfo(
    login=require_login,
    prompt_template=Path(__file__).with_name("prompt.md"),
    live_usage=False,
    runs_agent_binary=True,
    target=f"{__package__}.cli:Cli",
)
