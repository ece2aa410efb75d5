"""What the user's commit hooks say of work. A hook is left out only for a fault that it has without the work too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from inspan_core.git.commits import Commits
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.hook_output import MISSING, NOT_INSTALLED, WHOLE_HOOK, failed_parts, misses_the_same
from inspan_worker.attempt.hook_runner import HookRunner
from inspan_worker.attempt.working_copy import WorkingCopy

MOST_ROUNDS = 3
"""A formatter fails when it has changed files, and a second one may change them again."""


@dataclass(frozen=True)
class CommitHooks:
    hooks: HookRunner
    working_copy: WorkingCopy
    log: AttemptLog

    def objection(self) -> Outcome | None:
        """The working copy takes in what the hooks change, in the files and in the message."""
        active = self.working_copy.workspace.clone.hooks
        if "pre-commit" in active and (refusal := self._pre_commit()):
            return refusal
        return self._commit_msg() if "commit-msg" in active else None

    def _pre_commit(self) -> Outcome | None:
        run = self._until_settled([])
        if run.is_green:
            return None
        broken = self._broken_on_base(run)
        for part in broken:
            self._go_on_without(part or "pre-commit")
        if WHOLE_HOOK in broken:
            return None
        if broken:
            run = self._until_settled(broken)
        return None if run.is_green else _refusal("pre-commit", "it", run, prompt("hook-refused", output=run.output))

    def _until_settled(self, skipped: list[str]) -> GateRun:
        for _ in range(MOST_ROUNDS):
            self.working_copy.show_staged()
            run = self.hooks.pre_commit(skipped)
            has_changed = self.working_copy.take_in(all_tracked=not run.is_green)
            if run.is_green or not has_changed:
                break
        return run

    def _broken_on_base(self, run: GateRun) -> list[str]:
        """Return the parts of a failed pre-commit hook that cannot work here.

        A hook that works may refuse an empty commit, or old files, so no one red run on the base shows that.
        """
        start, failed = self.working_copy.start, failed_parts(run.output)
        commits = Commits(self.working_copy.workspace.cache)
        nothing = commits.make(commits.git("mktree"), [], "Start\n")
        broken = failed.keys() & self._failed_on_base(staged_since=start)
        if broken:
            before_last = commits.git.maybe("rev-parse", "--verify", f"{start}^") or nothing
            broken &= self._failed_on_base(staged_since=before_last).keys()
        broken |= {part for part in failed if part and NOT_INSTALLED.search(failed[part])}
        if any(MISSING.search(failed[part]) for part in failed.keys() - broken):
            on_all_files = self._failed_on_base(staged_since=nothing)
            broken |= {part for part in failed if misses_the_same(failed[part], on_all_files.get(part, ""))}
        return sorted(broken)

    def _failed_on_base(self, staged_since: str) -> dict[str, str]:
        with self._without_the_work(staged_since):
            run = self.hooks.pre_commit([])
        return {} if run.is_green else failed_parts(run.output)

    def _commit_msg(self) -> Outcome | None:
        working_copy = self.working_copy
        working_copy.show_staged()
        ways = working_copy.ways_to_put_message()
        for message in ways:
            run, edited = self.hooks.commit_msg(message)
            if run.is_green:
                working_copy.settle_message(edited)
                return None
        if self._misses_the_same_on_base(run):
            self._go_on_without("commit-msg")
            return None
        working_copy.refuse_message()
        return _refusal(
            "commit-msg", "its message", run, prompt("message-refused", message=ways[-1], output=run.output)
        )

    def _misses_the_same_on_base(self, run: GateRun) -> bool:
        """That it refuses the base's message too is not enough: the hook may be newer than that."""
        if not MISSING.search(run.output):
            return False
        start = self.working_copy.start
        with self._without_the_work(start):
            on_base, _ = self.hooks.commit_msg(self.working_copy.workspace.cache.git("log", "-1", "--format=%B", start))
        return not on_base.is_green and misses_the_same(run.output, on_base.output)

    @contextmanager
    def _without_the_work(self, head: str) -> Iterator[None]:
        working_copy, workspace = self.working_copy, self.working_copy.workspace
        try:
            workspace.revert(working_copy.start_tree)
            workspace.show(working_copy.start_tree, head)
            yield
        finally:
            workspace.revert(working_copy.tree)
            working_copy.show_staged()

    def _go_on_without(self, hook: str) -> None:
        text = (
            f"The {hook} hook cannot pass here even without the agents' changes, so work goes on without it. "
            "`inspan logs` has its output. Install what it needs in `workspace.setup`, or set `hooks: false`."
        )
        self.log.warn(Reason("hook_cannot_run", text))


def _refusal(hook: str, what: str, run: GateRun, feedback: str) -> Outcome:
    parts = failed_parts(run.output)
    said = run.output.strip().rpartition("\n")[2][:300] if WHOLE_HOOK in parts else ", ".join(parts)
    text = f"the {hook} hook refuses {what}"
    return Outcome.of("again", "hook_refused", f"{text}: {said}" if said else text, feedback)
