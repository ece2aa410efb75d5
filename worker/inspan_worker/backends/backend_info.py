"""What the rest of inspan needs to know of a backend, without importing its SDK."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from inspan_worker import prompts
from inspan_worker.backends.family import Family
from inspan_worker.login import Login

FEATURES = {
    "tools": ("tools", "mcp_servers", "on_question", "max_turns"),
    "permit": ("on_permission", "before_tool"),
    "builtin_tools": ("builtin_tools",),
    "instructions_mode": ("instructions_mode",),
    "provider_options": ("provider_options",),
    "script": ("script",),
    "retry": ("retries", "retry_delay_s"),
}
"""What a backend can declare, and the options that need it. Conversation honours every other option by itself."""

SDK_FEATURES = frozenset(FEATURES) - {"script"}
BARE_TEMPLATE = "$instructions\n\n$repository"
DEFAULT_AGENT_BINARY = "claude"


@dataclass(frozen=True, kw_only=True)
class BackendInfo:
    login: Callable[[Mapping[str, str], str, str | None], Login]
    """Takes the environment, the agent binary and the model. Returns who pays, or raises UnfitError with what is
    missing. It looks at variables and files only: no SDK, no process, no network."""
    features: frozenset[str] = frozenset()
    """Keys of FEATURES."""
    prompt_template: str | Path = BARE_TEMPLATE
    """The template of its system prompt, or the Markdown file that holds it."""
    reads_web: Callable[[Mapping[str, str]], bool] = lambda environ: False
    """Takes the environment. Returns whether an agent that may only read is known to have a tool for the web."""

    live_usage: bool = True
    """Whether each model call is reported as it happens. Without that no budget can hold."""
    prices_own_calls: bool = False
    """Whether its SDK gives a turn's cost, so that a model needs no known price."""
    model_variable: str | None = None
    """The variable that names its model where the workstream does not."""
    choose_model: Callable[[Mapping[str, str], str | None], str | None] | None = None
    """Returns the model that it will call, where that takes more than a look at `model_variable`."""

    family: Family | None = None
    """The program that it runs."""
    is_chosen_by_binary: bool = True
    """Whether a workstream that names no backend gets this one, where its agent binary is that program."""
    default_agent_binary: str = DEFAULT_AGENT_BINARY
    """What its agents start as nested agents, where nobody chose."""
    runs_agent_binary: bool = False
    """Whether it runs each workstream's agent binary. Then the login, the models and the family are that binary's,
    and one refused login says nothing of the backend."""
    reads_family_output: bool = True
    """Whether it reads that binary's own output, and so has the live usage of the binary's family."""
    is_sdk: bool = False
    """Whether it is a real model behind every feature, and so fit for `demo`, `learn` and `eval`."""
    locate_runtime: Callable[[Mapping[str, str]], dict[str, str]] | None = None
    """Returns the variables with which its program is still found under another HOME, or raises UnfitError."""

    target: str = ""
    """Its class, as `module:name`. A plugin's is its entry point."""
    modules: tuple[str, ...] = ()
    """The SDK's modules, which have to be installed."""
    extra: str | None = None
    """The extra of inspan that installs them."""

    def template(self) -> str:
        if isinstance(self.prompt_template, Path):
            return prompts.read(self.prompt_template.parent, self.prompt_template.stem)
        return self.prompt_template

    def model_to_price(self, environ: Mapping[str, str], model: str | None) -> str | None:
        """Return the model whose price a budget depends on. A runtime's own default shows only with its first call."""
        if self.prices_own_calls:
            return None
        if self.choose_model:
            return self.choose_model(environ, model)
        if self.model_variable:
            return model or environ.get(self.model_variable)
        return None
