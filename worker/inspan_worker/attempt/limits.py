"""Whether an attempt's limits on spending can hold. The ledger does the counting."""

from collections.abc import Mapping
from dataclasses import dataclass

from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.agent_profile import AgentProfile
from inspan_worker.backends import BackendInfo, prices
from inspan_worker.backends.protocol import Event, ToolCall, ToolResult, Usage
from inspan_worker.held_lease import Stop


@dataclass(frozen=True)
class Limits:
    has_budget: bool
    max_tokens: int | None

    @property
    def are_set(self) -> bool:
        return self.has_budget or self.max_tokens is not None

    @property
    def need_prices(self) -> bool:
        return self.has_budget and self.max_tokens is None

    def require_countable(self, profile: AgentProfile) -> None:
        """Stop before the first model call, where it is plain that they cannot hold."""
        if reason := self.why_uncountable(profile.info, profile.environ, profile.agent_binary, profile.model):
            raise Stop(Outcome("unserved", reason))

    def why_uncountable(
        self, info: BackendInfo, environ: Mapping[str, str], agent_binary: str, model: str | None
    ) -> Reason | None:
        """`check`, `doctor`, `run` and the worker all ask this."""
        if self.are_set and not info.live_usage:
            text = (
                f"neither a budget nor `max_tokens` can hold, since {agent_binary} reports no usage while it runs. "
                "Use an SDK backend, or limit it by `timeout` alone"
            )
            return Reason("budget_cannot_hold", text)
        if self.need_prices:
            model = info.model_to_price(environ, model)
            if model and not prices.has_price(model):
                return no_price(f"the model {model}")
        return None


class StoppingPoints:
    """Where in a turn a spent limit stops the agent.

    An answer that is paid for is worth having, and only a tool leads to another model call. Some runtimes start a tool
    before they tell what its call has cost, and that cost must not be lost.
    """

    def __init__(self) -> None:
        self._running: set[str] = set()
        self._is_counted = False

    def is_at(self, event: Event) -> bool:
        match event:
            case Usage():
                self._is_counted = True
                return bool(self._running)
            case ToolCall():
                self._running.add(event.id)
                return self._is_counted
            case ToolResult():
                self._running.discard(event.id)
                self._is_counted = False
                return True
        return False


def no_price(what: str) -> Reason:
    text = f"a budget cannot hold, since there is no price for {what}. Set `max_tokens` to limit it"
    return Reason("budget_cannot_hold", text)
