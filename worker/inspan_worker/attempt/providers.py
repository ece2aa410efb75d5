"""What follows when a provider fails: its rate limits and its refusals."""

from inspan_core.run.outcome import Outcome, Verdict
from inspan_worker import backends
from inspan_worker.backends.protocol import AgentError

FIRST_PAUSE_S = 15
LONGEST_PAUSE_S = 900


def rate_limited(backend: str, said: str, retry_after_s: float | None, times_before: int) -> Outcome:
    """Without a word on when the limit ends, each pause that brought no progress doubles the next."""
    if retry_after_s is None:
        wait_s = min(FIRST_PAUSE_S * 2.0 ** min(times_before, 10), LONGEST_PAUSE_S)
    else:
        wait_s = max(retry_after_s, 1)
    text = f"{backend} was rate-limited for {wait_s:.0f} s: {said[:300]}"
    return Outcome.of("pause", "rate_limited", text, wait_s=wait_s)


def failure(error: AgentError, backend: str, worker: str, times_limited: int) -> Outcome:
    if error.kind == "rate_limit":
        return rate_limited(backend, str(error), error.retry_after_s, times_limited)
    if error.kind == "auth":
        # Each agent binary has its own login, so one refusal says nothing of a backend that runs any.
        verdict: Verdict = "unfit" if backends.info(backend).runs_agent_binary else "refused"
        return Outcome.of(verdict, "login_refused", f"{backend} on {worker}: {error}")
    return Outcome.of("again", "agent_error", str(error))
