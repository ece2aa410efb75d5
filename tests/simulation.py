"""A night for the planner alone: agents, gates, a ledger and a clock, all made up, and seeded."""

import heapq
import itertools
import random
from collections import Counter
from dataclasses import dataclass, field, replace

from inspan_core.run.gate import Gate
from inspan_core.run.trial import TrialFailure
from inspan_worker.landing.planner.planner import plan
from inspan_worker.landing.planner.queue import Queue, Trial, WaitingWork

GATE = Gate("test")
GATE_S, REPAIR_S, TIMEOUT_S, HASTY_S = 2, 1.5, 60, 8


@dataclass
class Tried:
    """A trial, with what only the ledger and the world know of it."""

    trial: Trial
    below: tuple
    stack: tuple
    planned_at: float
    is_careful: bool
    start: int = 0
    has_collided: bool = False

    @property
    def tree(self):
        return frozenset(self.below + self.stack)


@dataclass
class Night:
    seed: int = 0
    size: int = 40
    slots: int = 8
    bad: int = 0
    hanging: int = 0
    clashes: int = 0
    flakes: float = 0
    """The chance of one. No work meets two."""
    cancels: int = 0
    losses: int = 0
    collide: bool = False
    """Whether a gate is red if it starts while another runs."""
    red_base: int | None = None
    """How many works it takes together to mend it; 0 for none that can."""
    fixes_red_base: bool = False
    spread_s: float = 4

    now: float = 0
    runs: int = 0
    waited_for_hangs: int = 0
    landed: tuple = ()
    sent_back: list = field(default_factory=list)
    ended: dict = field(default_factory=dict)

    def run(self):
        self.random = random.Random(self.seed)
        names = [f"w{number}" for number in range(self.size)]
        chosen = iter(self.random.sample(names, len(names)))
        self.are_bad, self.hang, self.menders = (
            set(itertools.islice(chosen, count)) for count in (self.bad, self.hanging, self.red_base or 0)
        )
        self.pairs = [{next(chosen), next(chosen)} for _ in range(self.clashes)]
        self.events, self.order, self.numbers = [], itertools.count(), itertools.count(1)
        self.waiting, self.tried, self.written_on, self.working = [], {}, {}, set()
        self.flaked, self.red_trees, self.trees, self.flaky_signs = set(), set(), Counter(), []
        self.trial_s, self.takes_turns, self.was_red, self.base_is_green = None, False, False, False
        self.crowded, self.purposes = Counter(), Counter()
        for name in names:
            self._work(name, 2 + self.random.random() * self.spread_s)
        for name in self.random.sample(names, self.cancels):
            self._at(self.random.random() * (4 + self.spread_s), self._cancel, name)
        for _ in range(self.losses):
            self._at(self.random.random() * (8 + self.spread_s), self._lose_worker)
        self._plan()
        for _ in range(100 * self.size + 1000):
            if not (self.events and (self.waiting or self.working)):
                break
            self.now, _, happen, arguments = heapq.heappop(self.events)
            happen(*arguments)
            self._plan()
        return self

    def is_red(self, tree):
        is_unmended = self.red_base is not None and not (self.menders and self.menders <= tree)
        return is_unmended or bool(tree & (self.are_bad | self.hang)) or any(pair <= tree for pair in self.pairs)

    def _at(self, delay_s, happen, *arguments):
        heapq.heappush(self.events, (self.now + delay_s, next(self.order), happen, arguments))

    def _work(self, name, seconds):
        self.working.add(name)
        self.written_on[name] = self.landed
        self._at(seconds, self._finish, name)

    def _finish(self, name):
        if name in self.working:
            self.working.remove(name)
            self.waiting.append(name)

    def _cancel(self, name):
        if name not in self.ended:
            self.working.discard(name)
            self._take_out(name)
            self.ended[name] = "cancelled"

    def _lose_worker(self):
        for tried in self._in_state("running")[::2]:
            tried.trial = replace(tried.trial, state="waiting", was_crowded=False)

    def _take_out(self, name):
        self.waiting = [other for other in self.waiting if other != name]
        self.tried = {number: it for number, it in self.tried.items() if name not in it.trial.works}

    def _in_state(self, state):
        return [tried for tried in self.tried.values() if tried.trial.state == state]

    def _queue(self):
        trials = []
        for it in self.tried.values():
            is_current = self.landed == (it.below + it.stack)[: max(len(self.landed), len(it.below))]
            trials.append(replace(it.trial, is_current=is_current, age_s=self.now - it.planned_at))
        self.was_red |= sum(it.purpose == "base" and it.state == "red" for it in trials) > 1
        self.base_is_green |= any(it.purpose == "base" and it.state == "green" for it in trials)
        return Queue(
            works={name: WaitingWork(name, (GATE,), frozenset([GATE]), True) for name in self.waiting},
            trials=trials,
            slots=1 if self.takes_turns else self.slots,
            trial_s=self.trial_s,
            has_agents=bool(self.working),
            head_gates=[GATE] if self.landed else [],
            base_gates={} if self.landed or self.base_is_green else {GATE: True},
            fixes_red_base=self.fixes_red_base,
            was_red=self.was_red,
            crowded_greens=self.crowded["green"],
            crowded_reds=self.crowded["red"],
            takes_turns=self.takes_turns,
            flaky_signs=frozenset(self.flaky_signs),
        )

    def _plan(self):
        while True:
            planned = plan(self._queue())
            self.takes_turns |= planned.takes_turns
            for trial in planned.drop:
                del self.tried[trial.number]
            if planned.land:
                self._land(planned)
            for rejection in planned.rejections:
                self._reject(rejection)
            for wish in planned.start:
                self._add(wish)
            if not (planned.land or planned.rejections or (planned.drop and not planned.start)):
                break
        if planned.again_s:
            self._at(planned.again_s + 0.001, lambda: None)
        assert len(self._in_state("running")) + len(self._in_state("waiting")) <= self.slots
        for tried in self._in_state("waiting"):
            if not self._may_start(tried):
                break
            self._start(tried)

    def _land(self, planned):
        self.landed += planned.land.works
        assert frozenset(self.landed) == self.tried[planned.land.number].tree
        assert not self.is_red(frozenset(self.landed)), "the head is red"
        self.flaky_signs += [trial.failure.sign for trial in planned.flakes]
        self.ended |= dict.fromkeys(planned.land.works, "done")
        self.waiting = [name for name in self.waiting if name not in self.ended]
        for number, tried in list(self.tried.items()):
            left = tuple(name for name in tried.trial.works if name not in self.ended)
            if tried.trial.works and not left:
                del self.tried[number]
            tried.trial = replace(tried.trial, works=left)

    def _reject(self, rejection):
        name = rejection.work
        self.sent_back.append((name, rejection.cause, self.is_red(frozenset([*self.landed, name]))))
        self._take_out(name)
        if rejection.cause == "base":
            self.ended[name] = "failed"
            return
        self.are_bad.discard(name)
        self.hang.discard(name)
        self.pairs = [pair for pair in self.pairs if not (name in pair and pair - {name} <= set(self.landed))]
        self._work(name, REPAIR_S)

    def _add(self, wish):
        is_single = len(wish.works) == 1
        below = self.written_on[wish.works[0]] if wish.purpose == "as_written" else self.landed
        trial = Trial(
            number=next(self.numbers),
            purpose=wish.purpose,
            works=wish.works,
            gates=wish.gates,
            state="waiting",
            is_single=is_single,
            is_as_written=is_single and below == self.written_on[wish.works[0]],
            is_hasty=wish.is_hasty,
        )
        self.tried[trial.number] = Tried(trial, below, wish.works, self.now, wish.is_careful)

    def _may_start(self, tried):
        """Where gates do not collide, the ledger has soon seen so."""
        running = self._in_state("running")
        return not (self.collide and running and (self.takes_turns or tried.is_careful or running[0].is_careful))

    def _start(self, tried):
        running = self._in_state("running")
        tried.trial, tried.start = replace(tried.trial, state="running"), next(self.order)
        tried.has_collided = self.collide and bool(running)
        if tried.has_collided:
            for it in [tried, *running]:
                it.trial = replace(it.trial, was_crowded=True)
        self.runs += 1
        self.purposes[tried.trial.purpose] += 1
        seconds = GATE_S * self.random.uniform(0.98, 1.02)
        if tried.tree & self.hang:
            seconds = HASTY_S if tried.trial.is_hasty else TIMEOUT_S
        self._at(0.1 if tried.has_collided else seconds, self._end, tried, tried.start)

    def _end(self, tried, start):
        if tried.trial.number not in self.tried or tried.trial.state != "running" or tried.start != start:
            return
        subjects = set(tried.trial.works) or {"base"}
        is_flake = self.random.random() < self.flakes and self.flaked.isdisjoint(subjects)
        if is_flake:
            self.flaked |= subjects
        if not (is_flake or tried.has_collided or self.is_red(tried.tree)):
            tried.trial, self.trial_s = replace(tried.trial, state="green"), GATE_S
            self.trees[tried.tree] += 1
            self.crowded["green"] += tried.trial.was_crowded
            return
        has_hung = bool(tried.tree & self.hang) and not tried.has_collided
        version = tried.tree, sum(name in tried.tree for name, _, _ in self.sent_back)
        sign = "test_old" if self.is_red(tried.tree) and not tried.has_collided else "Connection refused"
        failure = TrialFailure("timed_out" if has_hung else "red", GATE.to_stored(), version in self.red_trees, sign)
        self.crowded["red"] += tried.trial.was_crowded and tried.trial.purpose != "line"
        if not tried.trial.was_crowded:
            self.red_trees.add(version)
        tried.trial = replace(tried.trial, state="red", failure=failure)
