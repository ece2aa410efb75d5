"""Gate runs that failed, as reasons."""

from inspan_core.run.gate_run import GateRun, GateStatus
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason, ReasonCode

CODES: dict[GateStatus, ReasonCode] = {
    "red": "gate_red",
    "timed_out": "gate_timed_out",
    "cannot_run": "gate_cannot_run",
    "setup_failed": "setup_failed",
}


def red(run: GateRun, feedback: str) -> Outcome:
    return Outcome.of("again", CODES[run.status], f"gate red: {run.summary}", feedback)


def red_on_base(summary: str, feedback: str | None) -> Outcome:
    advice = "Mend the base or the gate; or set `red_base: fix` if that is this job, and run it again"
    reason = Reason("gate_red_on_base", f"gate red on base: {summary.rstrip('.')}. {advice}")
    return Outcome("fail", reason, feedback, work_stands=True)


def flaky(run: GateRun) -> Reason:
    return Reason("flaky", f"its gate was red, and then green: {run.summary}")


def setup_failed(run: GateRun) -> Outcome:
    return Outcome.of("unfit", "setup_failed", f"setup failed: {run.summary}")
