"""From a merge queue to the next thing to do with it."""

from collections.abc import Iterator

from inspan_core.run.gate import Gate
from inspan_worker.landing.planner.baseline import Baseline
from inspan_worker.landing.planner.blame import Accusation
from inspan_worker.landing.planner.collisions import crowded_reds, have_collided
from inspan_worker.landing.planner.decision import Decision, Wish
from inspan_worker.landing.planner.evidence import QueueEvidence
from inspan_worker.landing.planner.held import HeldWork
from inspan_worker.landing.planner.line import Line, next_line
from inspan_worker.landing.planner.queue import Queue, Trial
from inspan_worker.landing.planner.search import parts_of, suspects_of


def plan(queue: Queue) -> Decision:
    """A plan that drops trials and starts none is followed by another."""
    return _Planner(queue).plan()


class _Planner:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._baseline = baseline = Baseline(queue)
        self._evidence = evidence = QueueEvidence(queue, baseline)
        self._held = HeldWork(queue, baseline, evidence)
        self._accusations = [Accusation(name, queue, baseline, evidence) for name in queue.in_order(evidence.accused)]
        self._suspects = {name for red in evidence.to_search for name in suspects_of(red, queue, evidence)}
        self._greens = [trial for trial in queue.trials if _may_land(trial) and trial.state == "green"]

    def plan(self) -> Decision:
        if have_collided(self._queue):
            return Decision(takes_turns=True, drop=crowded_reds(self._queue))
        if green := self._to_land():
            return Decision(land=green, flakes=self._flakes(green))
        if useless := self._baseline.outdated() or list(filter(self._is_useless, self._queue.open_trials)):
            return Decision(drop=useless)
        rejections = [found for accusation in self._accusations if (found := accusation.rejection())]
        if rejections := rejections or self._held.rejections():
            return Decision(rejections=rejections)
        return self._next_trials()

    def _to_land(self) -> Trial | None:
        """Of two works that clash, the first to land stays. So work is not passed while it is being tried."""
        unblamed = [name for name in self._queue.works if name not in self._evidence.accused]
        hopeful = [trial for trial in self._queue.open_trials if _may_land(trial) and not self._is_doomed(trial)]
        being_tried = {name for trial in hopeful for name in trial.works}.intersection(unblamed)
        for green in sorted(self._greens, key=lambda trial: -len(trial.works)):
            if self._queue.in_order(being_tried | green.members)[0] in green.members:
                return green
        return None

    def _flakes(self, green: Trial) -> list[Trial]:
        reds = [trial for trial in self._queue.trials if trial.state == "red" and trial.purpose != "as_written"]
        reds = [
            trial
            for trial in reds
            if trial.works and trial.members <= green.members and trial.failed_gate in green.gates
        ]
        return [
            trial
            for trial in reds
            if self._baseline.of(trial.failed_gate) in ("green", "unknown") or _same(trial, green)
        ]

    def _is_doomed(self, trial: Trial) -> bool:
        """It holds work that has been red, so only a flake could make it green."""
        if trial.purpose != "line":
            return False
        blamed = self._evidence.accused.keys() | self._evidence.on_red_base
        return bool(trial.members & blamed) or any(red.members <= trial.members for red in self._evidence.to_search)

    def _is_useless(self, trial: Trial) -> bool:
        if trial.purpose == "base":
            return bool(self._accusations) and self._is_only_timed(trial)  # it may hang, and a careful one would wait
        if trial.purpose == "as_written":
            return trial.works[0] not in self._evidence.accused
        if trial.purpose != "line":
            return False
        would_hang = any(
            hung.members <= trial.members for hung in self._evidence.timeouts if hung.number < trial.number
        )
        return (would_hang and self._is_doomed(trial)) or not (trial.is_current or self._evidence.never_green(trial))

    def _is_only_timed(self, trial: Trial) -> bool:
        """Nothing waits for this trial of the base. It only tells how long its gate takes."""
        asked = {accusation.gate_for_head for accusation in self._accusations}
        awaited = {*self._queue.base_gates, *self._held.red_gates, *self._doubted_gates(), *asked}
        return trial.purpose == "base" and trial.gates[0] not in awaited

    def _doubted_gates(self) -> list[Gate]:
        works = [self._queue.works[name] for name in self._queue.in_order(self._evidence.in_doubt)]
        return [gate for work in works for gate in work.shared if self._baseline.of(gate) == "doubtful"]

    def _next_trials(self) -> Decision:
        """What decides about work comes first, and the line before what can wait."""
        queue = self._queue
        line = self._line()
        expendable = [
            trial
            for trial in reversed(queue.open_trials)
            if self._is_doomed(trial) or self._is_only_timed(trial) or trial == line.replaces
        ]
        free = queue.slots - len(queue.open_trials)
        room = free + len(expendable)

        wishes = list(dict.fromkeys(self._deciding_wishes()))
        for index, red in enumerate(self._evidence.to_search):
            share = (room - len(wishes) - bool(line.wish)) // (len(self._evidence.to_search) - index)
            searched = {name for wish in wishes for name in wish.works}
            wishes += [part for part in parts_of(red, queue, self._evidence, share) if searched.isdisjoint(part.works)]
        wishes += filter(None, [line.wish])
        wishes += self._held.wishes()
        wishes = wishes[: max(room, 0)]

        drop = expendable[: max(len(wishes) - free, 0)] if wishes else []
        if line.replaces and line.wish in wishes and line.replaces not in drop:
            drop.append(line.replaces)
        asked = {wish.gates[0] for wish in wishes if wish.purpose == "base"}
        spare = max(free + len(drop) - len(wishes), 0)
        wishes += [wish for wish in self._base_wishes() if wish.gates[0] not in asked][:spare]
        return Decision(drop=drop, start=wishes, held=self._evidence.held, again_s=line.again_s or self._held.again_s)

    def _line(self) -> Line:
        if self._greens:  # the head is about to move
            return Line()
        queue, evidence = self._queue, self._evidence
        line = next_line(queue, self._suspects | evidence.accused.keys() | evidence.on_red_base | evidence.in_doubt)
        if (
            line.wish
            and not line.wish.gates
            and queue.in_order({*self._suspects, *line.wish.works})[0] in self._suspects
        ):
            return Line()  # it would land at once, and so pass older work
        return line

    def _deciding_wishes(self) -> Iterator[Wish]:
        for gate in self._doubted_gates():
            yield from self._baseline.wish(gate)
        for accusation in self._accusations:
            yield from accusation.wishes()

    def _base_wishes(self) -> Iterator[Wish]:
        for gate in self._queue.base_gates:
            if not self._baseline.is_settled(gate):
                yield from self._baseline.wish(gate, can_wait=True)


def _may_land(trial: Trial) -> bool:
    return bool(trial.works) and trial.is_current and trial.purpose != "as_written"


def _same(one: Trial, other: Trial) -> bool:
    return one.is_current and one.works == other.works
