"""Providers that will not answer now. lua/pauses.lua says whom a pause belongs to."""

from dataclasses import dataclass

from inspan_core.ledger.ledger import Ledger
from inspan_core.run.reason import ReasonCode


@dataclass(frozen=True)
class Pause:
    """One that holds up some of a run's ready work, on every worker."""

    backend: str
    choice: str
    """Of model and agent binary, as the ledger names it."""
    is_next: bool
    """Whether the backend's next workstream has that choice."""
    code: ReasonCode
    text: str
    ends_at: float


def pauses_of_run(ledger: Ledger, run: str) -> list[Pause]:
    return [
        Pause(row["backend"], row["choice"], row["is_next"], row["code"], row["text"], row["ends"] / 1000)
        for row in ledger.call("pauses_of_run", run=run)
    ]


def longest_pauses_s(ledger: Ledger) -> dict[str, float]:
    """Return the backends that have met a rate limit or an outage, each with the seconds that are left."""
    return {row["backend"]: row["left"] / 1000 for row in ledger.call("pauses") if row["code"] != "login_refused"}


def refusals(ledger: Ledger) -> dict[str, dict[str, str]]:
    """Return, by worker and backend, why a login was refused."""
    found: dict[str, dict[str, str]] = {}
    for row in ledger.call("pauses"):
        if row["code"] == "login_refused":
            found.setdefault(row["name"].partition("@")[2], {})[row["backend"]] = row["text"]
    return found
