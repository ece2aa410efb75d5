"""Gate runs that failed, as reasons."""

from inspan_core.run.gate_run import GateRun, GateStatus
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import ReasonCode

CODES: dict[GateStatus, ReasonCode] = {
    "red": "gate_red",
    "timed_out": "gate_timed_out",
    "cannot_run": "gate_cannot_run",
    "setup_failed": "setup_failed",
}


def red(run: GateRun, feedback: str, *, is_clean: bool = False) -> Outcome:
    what = "gate red in a clean checkout" if is_clean else "gate red"
    return Outcome.of("again", CODES[run.status], f"{what}: {run.summary}", feedback)


def red_on_base(run: GateRun, feedback: str) -> Outcome:
    return Outcome.of("hold", "gate_red_on_base", f"gate red on base: {run.summary}", feedback)


def red_together(run: GateRun, feedback: str) -> Outcome:
    return Outcome.of("repair", "gate_red_together", f"gate red together with other work: {run.summary}", feedback)


def setup_failed(run: GateRun) -> Outcome:
    return Outcome.of("unfit", "setup_failed", f"setup failed: {run.summary}")
