"""What a goal's reviewer is shown: how each workstream ended, the gates, the changed checks and the diff."""

from collections.abc import Sequence

from inspan_core.job.plan import Plan
from inspan_core.ledger.gate_runs import GateRuns, blamed_gate_runs
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.results import WorkstreamResult
from inspan_worker.attempt.kind import Assignment
from inspan_worker.attempt.shown_diff import diff_between, with_diff
from inspan_worker.kinds.consulting import prompt
from inspan_worker.kinds.round import PLANNER_OR_REVIEW
from inspan_worker.kinds.try_out import gate_result, with_time_limit
from inspan_worker.prompts import paragraphs, some

RESULTS_BYTES = 30_000
MOST_BYTES_OF_A_TEXT = 8000
MOST_EARLIER = 100
MOST_WITH_CHANGED_CHECKS = 20


class RoundReport:
    def __init__(self, assignment: Assignment, gates: Sequence[Gate]) -> None:
        """Run setup for the reviewer, and each of `gates` that no trial has run on these files. This blocks."""
        self._assignment = assignment
        view, reviewed = assignment.run.read(), assignment.spec.reviewed
        self._workstreams = view.result.workstreams
        self._base = view.branches[assignment.branch_number - 1].result.start if assignment.branch_number else ""
        self.results = [result for result in self._workstreams if result.id in reviewed]
        """Of this round."""
        self.earlier = [result for result in self._workstreams if result.id not in reviewed and _is_work(result)]
        """What was done before it."""
        in_use = {gate for result in self.results for gate in result.gates}
        self.gate_runs = self._run([gate for gate in gates if gate.from_root in in_use])

    def has_product(self, plan: Plan) -> bool:
        for result in self.results:
            if result.commit or (plan.task_type != "Development" and result.state == "done" and result.answer):
                return True
        return False

    def text(self) -> str:
        gates = paragraphs(*map(gate_result, self.gate_runs))
        return paragraphs(
            prompt("review-results", lines=self._results()),
            self._earlier(),
            prompt("review-gates", gates=gates) if gates else prompt("review-no-gate"),
            self._changed_checks(),
        )

    def with_diff(self, message: str) -> str:
        """Add all that the branch has gained, in any round."""
        working_copy = self._assignment.working_copy
        if not working_copy:
            return message
        workspace = working_copy.workspace
        checks = [path for result in self._workstreams for path in result.changed_checks]
        diff = diff_between(workspace.cache.git, self._base, working_copy.head, checks)
        if not diff:
            return paragraphs(message, prompt("review-no-diff"))
        message = paragraphs(message, prompt("review-diff", base=self._base))
        return with_diff(message, diff, workspace.path / self._assignment.spec.dir)

    def _run(self, gates: Sequence[Gate]) -> list[GateRun]:
        """A setup that fails is for the reviewer to correct, so it does not end the attempt."""
        assignment, log = self._assignment, self._assignment.log
        runner, tree = assignment.gates.runner, assignment.working_copy.start_tree if assignment.working_copy else ""
        if runner.setup:
            log.announce(runner.setup)
        if failed := runner.set_up(tree, assignment.spec.folders):
            return [failed]
        runs = []
        for gate in gates:
            run = GateRuns(assignment.store.lease).last_on(tree, gate, runner.setup)
            if not run:
                log.announce(gate.from_root)
                run = with_time_limit(runner, assignment.settings.gate_timeout).run(tree, gate)
            runs.append(run)
        return runs

    def _results(self) -> str:
        run = self._assignment.run
        blamed = blamed_gate_runs(run.ledger, run.id)
        words: dict[str, dict[str, str]] = {}
        for result in self.results:
            texts = {"Why": result.reason, "Its agent said": result.answer}
            if result.state != "done" and result.id in blamed:
                texts["Its last red gate printed"] = blamed[result.id][-1].gate_run.output
            words[result.id] = {label: text for label, text in texts.items() if text}
        share = min(RESULTS_BYTES // max(sum(map(len, words.values())), 1), MOST_BYTES_OF_A_TEXT)
        lines = []
        for result in self.results:
            lines.append(f"- {result.id} ({result.title}): {_ending(result)}.")
            lines += [f"  {label}: {_quoted(text, share)}" for label, text in words[result.id].items()]
        return "\n".join(lines)

    def _earlier(self) -> str:
        lines = [f"- {result.id}: {result.title}" for result in self.earlier[-MOST_EARLIER:]]
        return prompt("review-earlier", lines="\n".join(lines)) if lines else ""

    def _changed_checks(self) -> str:
        changing = [result for result in self._workstreams if result.commit and result.changed_checks]
        lines = [f"- {result.id}: {some(result.changed_checks)}" for result in changing[-MOST_WITH_CHANGED_CHECKS:]]
        if len(changing) > len(lines):
            lines.append(f"- and {len(changing) - len(lines)} more workstreams")
        return prompt("review-checks", lines="\n".join(lines)) if lines else ""


def _is_work(result: WorkstreamResult) -> bool:
    return result.state == "done" and not PLANNER_OR_REVIEW.fullmatch(result.id)


def _ending(result: WorkstreamResult) -> str:
    if not result.commit:
        return "done, with no change" if result.state == "done" else f"{result.state}, and nothing of it has landed"
    if result.verified:
        return f"landed, and passed {_quoted(' and '.join(f'`{gate}`' for gate in result.gates), 200)}"
    return "landed, with no gate"


def _quoted(text: str, most_bytes: int) -> str:
    """Keep its start and its end. It is indented, so that no line of it passes for another workstream's."""
    data, half = text.strip().replace("\0", "").replace("\n", "\n    ").encode(errors="replace"), most_bytes // 2
    if len(data) > most_bytes:
        data = data[:half] + b" [...] " + data[-half:]
    return data.decode(errors="ignore")
