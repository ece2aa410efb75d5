"""What an attempt does about its provider: its price, its rate limits and its refusals."""

from collections.abc import Mapping

from inspan_core.run.outcome import Outcome
from inspan_worker import backends
from inspan_worker.backends import prices
from inspan_worker.backends.protocol import AgentError

FIRST_PAUSE_S = 15
LONGEST_PAUSE_S = 900


def counts_live(backend: str, binary: str) -> bool:
    """Whether each model call is reported as it happens."""
    return backends.info(backend, binary).live_usage


def uncountable(binary: str) -> Outcome:
    return Outcome(
        "fail",
        f"neither a budget nor `max_tokens` can hold, since {binary} reports no usage while it runs. "
        "Use an SDK backend, or limit it by `timeout` alone",
    )


def without_price(backend: str, model: str, environ: Mapping[str, str]) -> str | None:
    """Return what has no known price. A runtime's own default model shows only with its first call."""
    chosen = backends.info(backend).model_to_price(environ, model or None)
    if chosen and "input_cost_per_token" not in prices.facts(chosen):
        return f"the model {chosen}"
    return None


def no_price(what: str) -> Outcome:
    return Outcome("fail", f"a budget cannot hold, since there is no price for {what}. Set `max_tokens` to limit it")


def rate_limited(backend: str, said: str, retry_after_s: float | None, times_before: int) -> Outcome:
    """Without a word on when the limit ends, each pause that brought no progress doubles the next."""
    guess_s = min(FIRST_PAUSE_S * 2 ** min(times_before, 10), LONGEST_PAUSE_S)
    wait_s = guess_s if retry_after_s is None else max(retry_after_s, 1)
    return Outcome("pause", f"{backend} was rate-limited for {wait_s:.0f} s: {said[:300]}", wait_s=wait_s)


def failure(error: AgentError, backend: str, worker: str, times_limited: int) -> Outcome:
    if error.kind == "rate_limit":
        return rate_limited(backend, str(error), error.retry_after_s, times_limited)
    if error.kind == "auth":
        # Each agent binary has its own login, so one refusal says nothing of a backend that runs any.
        has_many_logins = backends.info(backend).runs_agent_binary
        return Outcome("unfit" if has_many_logins else "refused", f"{backend} on {worker}: {error}")
    return Outcome("again", str(error))
