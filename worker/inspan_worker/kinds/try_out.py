"""Trying a plan's setup and gates in a clean checkout, and having it repaired, before a round is spent on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import BaseModel

from inspan_core.job.job import Job
from inspan_core.job.plan import Plan
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.kind import Assignment
from inspan_worker.gates import outcomes
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.gates.programs import missing_program, why_unfit
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.consulting import prompt
from inspan_worker.kinds.round import Round
from inspan_worker.process.folders import is_unwritten

MOST_REPAIRS = 2
LONGEST_GATE_S = 900
"""Without `gate_timeout`. No run has shown yet how long the gate takes, and it may be one that waits for ever."""

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass(frozen=True)
class Snag:
    run: GateRun
    unfit: Reason | None = None
    """Why no work could pass. Without it the gate is only red, which may be as it should."""


class TryOut:
    def __init__(self, assignment: Assignment, job: Job) -> None:
        self._assignment = assignment
        self._job = job
        self._log = assignment.log
        self._accepted: dict[tuple[str, Gate], GateRun] = {}
        """By setup and gate: the runs that need no further look."""
        self._complained_of: set[Gate] = set()
        self._passed: set[tuple[str, frozenset[Gate]]] = set()
        """Each setup that has worked, with the gates whose programs it has left in place."""

    def accept(self, runs: Iterable[GateRun]) -> None:
        """Take note of runs that are green, or that the agent has been shown."""
        self._accepted |= {(run.setup, run.gate): run for run in runs}

    def repaired(
        self, answer: Answer, round_of: Callable[[Answer], Round | None], ask_again: Callable[[str], Answer]
    ) -> Answer:
        """Return an answer whose round can start. `ask_again` is given what went wrong. This blocks."""
        repairs = 0
        while (planned := round_of(answer)) and (snag := self._first_snag(planned)):
            if repairs == MOST_REPAIRS or not self._is_for_the_agent(snag):
                if snag.unfit:
                    raise Stop(Outcome("unfit", snag.unfit))
                break
            repairs += 1
            answer = self._answer_to(snag, answer, ask_again)
            if (new := round_of(answer)) and (new.setup, new.gates) != (planned.setup, planned.gates):
                text = f"its setup or gate was changed before any work, because {snag.run.summary}"
                self._log.survive(Reason("plan_repaired", text))
        return answer

    def with_red_base(self, plan: Plan, planned: Round) -> Plan:
        """Only a red gate is there to be turned green. A planner that keeps its own, knowing that, means to do so."""
        runs = [self._accepted.get((planned.setup, gate)) for gate in planned.gates]
        if all(run and run.is_green for run in runs):
            return plan.model_copy(update={"red_base": None})
        for run in runs:
            if not run or run.status != "red" or plan.red_base == "fix":
                continue
            if plan.red_base is None and run.gate in self._complained_of and not self._is_the_users(run.gate):
                return plan.model_copy(update={"red_base": "fix"})
            if self._job.ask_first:  # otherwise the merge queue is about to say so
                self._log.warn(Reason("gate_red_on_base", f"The plan's gate is red on the base: {run.summary}"))
        return plan

    def _answer_to(self, snag: Snag, answer: Answer, ask_again: Callable[[str], Answer]) -> Answer:
        """A plan whose gate is only red can run, so it stands if the agent fails to make a better one."""
        if snag.unfit:
            return ask_again(_complaint(snag, answer))
        self.accept([snag.run])
        try:
            better = ask_again(_complaint(snag, answer))
        except Stop as stop:
            if not stop.outcome.reason or stop.outcome.reason.code != "agent_error":
                raise
            self._log.write("note", f"The plan stands, since it was not repaired: {stop.outcome.reason.text}")
            return answer
        self._complained_of.add(snag.run.gate)
        return better

    def _is_for_the_agent(self, snag: Snag) -> bool:
        """What the job gives is not its to change."""
        if not self._job.workspace.setup:
            return True
        if snag.run.status == "setup_failed":
            return False
        may_set_red_base = not snag.unfit and "red_base" not in self._job.model_fields_set
        return may_set_red_base or not self._is_the_users(snag.run.gate)

    def _is_the_users(self, gate: Gate) -> bool:
        return gate.command in (self._job.verify, self._job.defaults.verify)

    def _first_snag(self, planned: Round) -> Snag | None:
        untried = [gate for gate in planned.gates if (planned.setup, gate) not in self._accepted]
        all_gates = frozenset(gate for spec in planned.specs for gate in spec.gates)
        if not (planned.setup or all_gates) or (not untried and (planned.setup, all_gates) in self._passed):
            return None
        working_copy = self._assignment.working_copy
        head, tree = (working_copy.head, working_copy.start_tree) if working_copy else ("", "")
        with self._assignment.gates_on(head) as gates:
            runner = replace(gates.runner, setup=planned.setup)
            if planned.setup:
                self._log.announce(planned.setup)
            if failed := runner.set_up(tree, [self._assignment.spec.dir]):
                return Snag(failed, outcomes.setup_failed(failed).reason)
            if snag := self._lacking_program(runner, tree, planned):
                return snag
            self._passed.add((planned.setup, all_gates))
            return self._first_red(runner, tree, untried, planned)

    def _lacking_program(self, runner: GateRunner, tree: str, planned: Round) -> Snag | None:
        """Look as each workstream that starts at once would, before it failed for that."""
        for spec in planned.specs:
            for gate in spec.gates if not spec.needs else ():
                if is_unwritten(runner.shell.root, gate.dir):
                    continue
                guard = runner.shell.guard_in(gate.dir)
                if program := runner.held.wait(missing_program(guard, gate.command, spec.task)):
                    run = runner.not_started(tree, gate, f"{program} was not found.")
                    return Snag(run, why_unfit(run, runner.shell.root, []))
        return None

    def _first_red(self, runner: GateRunner, tree: str, gates: list[Gate], planned: Round) -> Snag | None:
        runner = with_time_limit(runner, self._assignment.settings.gate_timeout)
        for gate in gates:
            self._log.announce(gate.from_root)
            run = runner.run(tree, gate)
            unfit = why_unfit(run, runner.shell.root, [spec.task for spec in planned.specs])
            if unfit or run.status in ("red", "timed_out"):
                return Snag(run, unfit)
            self.accept([run])  # it is green, or a workstream is to bring what it lacks
        return None


def with_time_limit(runner: GateRunner, gate_timeout_s: float | None) -> GateRunner:
    return replace(runner, timeout_s=gate_timeout_s or min(runner.timeout_s or LONGEST_GATE_S, LONGEST_GATE_S))


def _complaint(snag: Snag, answer: BaseModel) -> str:
    run = snag.run
    advice = "repair-red"
    if snag.unfit:
        advice = "repair-unfit"
    elif run.status == "timed_out":
        advice = "repair-slow"
    return prompt(
        "repair",
        answer=answer.model_dump_json(exclude_defaults=True),
        result=gate_result(run),
        advice=prompt(advice),
    )


def gate_result(run: GateRun) -> str:
    what = "Setup" if run.status == "setup_failed" else "The gate"
    ending = f"exited with {run.exit_status}"
    if run.is_green:
        ending = "passed"
    elif run.exit_status is None:
        ending = f"was stopped after {run.seconds:.0f} s"
    return prompt("gate-result", what=what, command=run.failed_label, ending=ending, output=run.output.strip())
