"""What follows when a provider refuses. backends/failures.py has the table that says whose problem that is."""

import re

from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.backends.protocol import AgentError
from inspan_worker.login import Login

FIRST_PAUSE_S = 15
LONGEST_PAUSE_S = 900
MOST_QUOTED_CHARACTERS = 300
MODEL_OF_A_PLAN = re.compile(r"\b(opus|sonnet)\b", re.IGNORECASE)


def failure(error: AgentError, backend: str, login: Login, worker: str, times_paused: int) -> Outcome:
    """`times_paused` is how many attempts in a row have ended in a pause, and got nowhere."""
    match error.cause:
        case "rate_limited" | "outage":
            wait_s = pause_s(error.retry_after_s, times_paused)
            what = "was rate-limited" if error.cause == "rate_limited" else "met an outage, and is paused"
            text = f"{backend} {what} for {wait_s:.0f} s: {str(error)[:MOST_QUOTED_CHARACTERS]}"
            is_about_model = _is_about_model(error, login)
            return Outcome("pause", Reason(error.cause, text), wait_s=wait_s, is_about_model=is_about_model)
        case "login_refused" | "no_money":
            return Outcome.of("refused", "login_refused", f"{backend} on {worker}: {error}")
        case "model_refused" | "too_large":
            return Outcome.of("unserved", error.cause, f"{backend}: {error}")
        case "agent_error":
            return Outcome.of("again", "agent_error", str(error))


def pause_s(retry_after_s: float | None, times_paused: int) -> float:
    """Without the provider's word, each pause that brought no progress doubles the next."""
    if retry_after_s is not None:
        return max(retry_after_s, 1)
    return min(FIRST_PAUSE_S * 2.0 ** min(times_paused, 10), LONGEST_PAUSE_S)


def _is_about_model(error: AgentError, login: Login) -> bool:
    """An API limits each model. A plan's limit is for all of them, unless it names one."""
    if login.kind == "subscription" and error.cause == "rate_limited":
        return bool(MODEL_OF_A_PLAN.search(str(error)))
    return error.whose == "model"
