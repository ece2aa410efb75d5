"""Whether an attempt's limits on spending can hold. The ledger does the counting."""

from dataclasses import dataclass

from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.agent_profile import AgentProfile
from inspan_worker.backends import prices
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
        if self.are_set and not profile.info.live_usage:
            text = (
                f"neither a budget nor `max_tokens` can hold, since {profile.agent_binary} reports no usage while it "
                "runs. Use an SDK backend, or limit it by `timeout` alone"
            )
            raise Stop(Outcome.of("fail", "budget_cannot_hold", text))
        if self.need_prices:
            model = profile.info.model_to_price(profile.environ, profile.model)
            if model and "input_cost_per_token" not in prices.facts(model):
                raise Stop(Outcome("fail", no_price(f"the model {model}")))


def no_price(what: str) -> Reason:
    text = f"a budget cannot hold, since there is no price for {what}. Set `max_tokens` to limit it"
    return Reason("budget_cannot_hold", text)
