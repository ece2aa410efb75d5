"""A trial as the ledger gives it to a worker, and what that worker writes back."""

from dataclasses import dataclass
from typing import Self

from inspan_core.ledger.lease import Lease, Leaseholder, new_token
from inspan_core.ledger.versions import decline
from inspan_core.run.branch import Branch
from inspan_core.run.gate import Gate
from inspan_core.run.record import UnknownField
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.trial import TrialFailure, TrialPlan


@dataclass(frozen=True)
class UsualTime:
    """A gate's longest runs so far that have come to an end."""

    green_s: float | None = None
    red_s: float | None = None


@dataclass(frozen=True)
class TrialClaim:
    """Each write raises LeaseLost if the trial has gone to another worker, or its run has ended."""

    lease: Lease
    plan: TrialPlan
    branch: Branch
    branch_number: int
    settings: RunSettings

    @classmethod
    def take(cls, holder: Leaseholder, run: str | None = None) -> Self | None:
        """Claim the next trial: of any run, or of the `run` whose own worker this is.

        One that only a newer inspan can read is given back, and Declined is raised.
        """
        token = new_token()
        reply = holder.call("claim_trial", run=run, token=token)
        if not reply:
            return None
        lease = Lease(holder, reply["run"], "trial", reply["trial"], token)
        try:
            plan = TrialPlan.from_json(reply["plan"], strictly=True)
            branch = Branch.from_json(reply["branch"], strictly=True)
            settings = RunSettings.from_json(reply["settings"], strictly=True)
        except UnknownField as unknown:
            decline(lease, unknown)
        return cls(lease, plan, branch, int(reply["number"]), settings)

    def report(self, command: str, gate: Gate | None, *, note: str = "", output: str = "") -> UsualTime:
        """Say what runs now, and return how long that gate has taken."""
        reply = self.lease.write(
            "report_trial", command=command, gate=gate and gate.to_stored(), note=note or None, output=output or None
        )
        return UsualTime(reply.get("green_s"), reply.get("red_s"))

    def pass_(self, gates_s: float) -> None:
        """`gates_s` is how long its gates have run, without checkout and setup."""
        self.lease.write("pass_trial", gates_ms=round(gates_s * 1000))

    def fail(self, failure: TrialFailure) -> None:
        self.lease.write(
            "fail_trial",
            failure=failure.to_json(),
            may_be_machine=failure.status in ("fault", "setup_failed", "cannot_run"),
            is_line=self.plan.purpose == "line",
            contested_gate=failure.gate if failure.gate and len(self.plan.steps) > 1 else None,
        )

    def release(self, fault: TrialFailure | None = None) -> None:
        """Leave it to be run again. A `fault` of the machine that keeps coming back ends it."""
        self.lease.write("release_trial", fault=fault and fault.to_json())
