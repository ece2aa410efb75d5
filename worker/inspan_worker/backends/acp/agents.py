"""The agents whose flag for the protocol is known, and where each departs from the protocol."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from inspan_worker.backends.acp import login
from inspan_worker.backends.copilot import copilot_stream
from inspan_worker.backends.copilot import info as copilot
from inspan_worker.backends.copilot.login import copilot_home
from inspan_worker.backends.runtime_settings import Environ
from inspan_worker.login import Login


@dataclass(frozen=True, kw_only=True)
class AcpAgent:
    name: str = ""
    """Any binary whose name holds it is this agent."""
    arguments: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    find_login: Callable[[Environ], Login] | None = None
    """None where the login is that of a family, or the binary's own."""
    how_to_log_in: str = ""
    model_flag: str | None = None
    model_variable: str | None = None
    """With neither of these, the model is chosen in the session."""
    sessions: Callable[[Environ], Path] | None = None
    """Returns the folder in which `ID/events.jsonl` is all that it needs to load a session."""
    has_notices: bool = False
    """It sends its own remarks as if the model had said them, each as one piece that starts `Info:` or `Error:`."""
    sums_usage: bool = False
    """The usage in its reply to a prompt is that of the whole session."""
    keeps_failed_prompt: bool = False
    """A prompt whose first model call has failed is known to stay in its history."""


OTHER = AcpAgent()
AGENTS = (
    AcpAgent(
        name=copilot.FAMILY.name,
        arguments=("--acp", "--no-ask-user", "--no-custom-instructions", "--no-auto-update"),
        env=copilot_stream.ENV,
        model_flag="--model",
        model_variable=copilot.MODEL_VARIABLE,
        sessions=lambda environ: copilot_home(environ) / "session-state",
        has_notices=True,
        sums_usage=True,
        keeps_failed_prompt=True,
    ),
    AcpAgent(
        name="gemini",
        arguments=("--acp",),
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # in a folder that it does not trust, it starts no MCP server
        find_login=login.gemini,
        how_to_log_in="Run `gemini` and sign in, or set GEMINI_API_KEY.",
        model_flag="--model",
        model_variable="GEMINI_MODEL",
    ),
    AcpAgent(
        name="qwen",
        # In its default mode, it pays a model to decide each permission.
        arguments=("--acp", "--approval-mode=default", "--exclude-tools=ask_user_question,enter_plan_mode"),
        find_login=login.qwen,
        how_to_log_in="Run `qwen` and choose a provider, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL.",
        model_flag="--model",
        model_variable="OPENAI_MODEL",
    ),
    AcpAgent(
        name="opencode",
        arguments=("acp",),
        env={"OPENCODE_DISABLE_AUTOUPDATE": "1"},
        find_login=login.opencode,
        keeps_failed_prompt=True,
    ),
    AcpAgent(
        name="goose",
        arguments=("acp",),
        find_login=login.goose,
        how_to_log_in="Run `goose configure`, or set GOOSE_PROVIDER, GOOSE_MODEL and that provider's key.",
        model_variable="GOOSE_MODEL",
    ),
)


def agent_for(agent_binary: str) -> AcpAgent:
    program = os.path.basename(agent_binary).lower()
    return next((agent for agent in AGENTS if agent.name in program), OTHER)


def own_logins(environ: Environ) -> list[Login]:
    return [agent.find_login(environ) for agent in AGENTS if agent.find_login]
