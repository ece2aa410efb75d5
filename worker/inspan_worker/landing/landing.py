"""One look at a merge queue: plan, and carry the plan out."""

from collections.abc import Sequence
from dataclasses import replace

from inspan_core.errors import InspanError
from inspan_core.git.git_cache import GitCache
from inspan_core.github.publish import publish, push
from inspan_core.github.stack import BranchStack
from inspan_core.ledger.batch import Batch
from inspan_core.ledger.queue_store import QueueStore
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.reason import Reason
from inspan_core.run.trial import StackedWork, TrialPlan
from inspan_worker.held_lease import HeldLease
from inspan_worker.landing.base_news import BaseNews
from inspan_worker.landing.planner.decision import Decision, Wish
from inspan_worker.landing.planner.planner import plan
from inspan_worker.landing.planner.queue import Trial
from inspan_worker.landing.reading import read_queue
from inspan_worker.landing.repairs import waits_for_repairs
from inspan_worker.landing.stacking import Conflict, Stacker
from inspan_worker.landing.verdicts import Verdicts
from inspan_worker.merging.merger import Merger
from inspan_worker.process.host import Host
from inspan_worker.prompts import some

AT_ONCE = 0.0
MOST_MERGES_BEFORE_OTHERS = 4


class Landing:
    def __init__(self, host: Host, held: HeldLease, batch: Batch, cache: GitCache) -> None:
        self._batch = batch
        self._store = QueueStore(batch)
        self._run = StoredRun(batch.lease.ledger, batch.lease.run)
        self._cache = cache
        self._stacker = Stacker(batch, Merger(host, held, self._cache, batch.branch, batch.settings, lambda _: None))
        self._verdicts = Verdicts(batch)
        self._works = {work.spec.id: work for work in batch.queued}

    def look(self) -> float | None:
        """Return in how many seconds to look again. Any change to the queue brings another look anyway."""
        if self._batch.is_to_be_pushed and not self._batch.queued:
            self._push()
            return None
        waits = waits_for_repairs(self._batch, self._cache)
        queue = read_queue(self._batch, left_out=waits)
        if not BaseNews(self._store, queue, self._verdicts).pass_on():
            return None
        while True:
            planned = _short_trials_first(plan(queue))
            try:
                stacks = [self._stack(wish) for wish in planned.start]
            except Conflict as conflict:
                name = conflict.work.spec.id
                if conflict.is_with_head or name in queue.apart:
                    self._store.send_back(conflict.work, self._verdicts.of_conflict(conflict), contested=conflict.paths)
                    return None
                queue = replace(queue, apart=queue.apart | {name})
                waits[name] = Reason("merge_queue", f"it waits for older work that changes {some(conflict.paths)}")
            else:
                return self._carry_out(planned, stacks, waits)

    def _carry_out(self, planned: Decision, stacks: list[list[StackedWork]], waits: dict[str, Reason]) -> float | None:
        if planned.land:
            self._land(planned.land, planned.flakes)
            return None
        for rejection in planned.rejections:
            self._store.send_back(self._works[rejection.work], *self._verdicts.of_rejection(rejection))
        bundles = [self._stacker.bundle(steps) for steps in stacks]  # first: a dropped trial takes its commits along
        if planned.takes_turns:
            self._store.take_turns()
        if planned.drop:
            self._store.drop_trials([trial.number for trial in planned.drop])
        if planned.rejections or planned.takes_turns or (planned.drop and not planned.start):
            return AT_ONCE

        for wish, steps, bundle in zip(planned.start, stacks, bundles, strict=True):
            if not wish.gates:
                self._store.land(steps, [], bundle, [])
                return None
            self._start(wish, steps, bundle)
        self._store.explain(waits | {name: self._why_held(name, trial) for name, trial in planned.held.items()})
        return planned.again_s

    def _stack(self, wish: Wish) -> list[StackedWork]:
        if wish.purpose != "as_written":
            return self._stacker.stack(wish.works)
        work = self._works[wish.works[0]]
        return [StackedWork(work.spec.id, work.commit, work.commit)]

    def _start(self, wish: Wish, steps: list[StackedWork], bundle: bytes | None) -> None:
        below = self._works[wish.works[0]].parents[0] if wish.purpose == "as_written" else self._batch.head
        trial = TrialPlan(
            wish.purpose, below, steps, list(wish.gates), self._timeout_s(wish), wish.is_hasty, wish.is_fresh
        )
        self._store.add_trial(trial, bundle, is_careful=wish.is_careful, can_wait=wish.can_wait)

    def _timeout_s(self, wish: Wish) -> float | None:
        given = [self._works[name].spec.timeout for name in wish.works or self._works]
        if not wish.works:
            given += [wanted.timeout_s for wanted in self._batch.base_gates]
        return max(filter(None, given), default=None)

    def _land(self, green: Trial, flakes: Sequence[Trial]) -> None:
        [all_steps] = [stored.plan.steps for stored in self._batch.trials if stored.number == green.number]
        steps = all_steps[-len(green.works) :]
        self._store.land(steps, green.gates, self._stacker.bundle(steps), list(map(self._verdicts.flake, flakes)))

    def _why_held(self, name: str, trial: Trial) -> Reason:
        known = self._works[name].reason
        return known if known and known.code == "gate_red_on_base" else self._verdicts.why_held(trial)

    def _push(self) -> None:
        view = self._run.read()
        branch = view.branches[int(self._batch.lease.id) - 1]
        try:
            self._cache.require(self._batch.head)
            git, origin = self._cache.online(), branch.branch.source.origin
            for below in BranchStack(view).below(branch) if view.pr else ():  # whose own workers may come later
                self._cache.require(below.head or below.branch.start)
                push(git, origin, below.result)
            publish(git, origin, self._run, view, branch)
        except (InspanError, OSError) as error:
            branch.result.error = f"{branch.branch.name} was not pushed. {error}"
        self._store.record_push(branch.result)


def _short_trials_first(planned: Decision) -> Decision:
    """A line takes a merge for each of its works, so it is left for the next look if other trials can start now."""
    short = [wish for wish in planned.start if wish.purpose != "line" or len(wish.works) <= MOST_MERGES_BEFORE_OTHERS]
    return replace(planned, start=short, again_s=AT_ONCE) if short and short != planned.start else planned
