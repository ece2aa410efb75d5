"""What the trials so far say of each waiting work."""

from collections import defaultdict

from inspan_worker.landing.planner.baseline import Baseline
from inspan_worker.landing.planner.queue import Queue, Trial


class QueueEvidence:
    def __init__(self, queue: Queue, baseline: Baseline) -> None:
        self.on_red_base = {name for name, work in queue.works.items() if baseline.red_gates(work)}
        """Such work is tried by itself, since it is green only if it mends the base."""
        self.in_doubt = {name for name, work in queue.works.items() if baseline.is_in_doubt(work)}
        """Such work waits to hear whether the base is red."""
        judged = [trial for trial in queue.trials if trial.works and trial.purpose != "as_written"]

        self._greens = [trial for trial in judged if trial.state == "green"]
        self.first_green: dict[str, int] = {}
        """For work that has been in a green trial, the number of the first."""
        for trial in reversed(self._greens):
            self.first_green |= dict.fromkeys(trial.works, trial.number)

        reds = [trial for trial in judged if trial.state == "red" and not self._is_refuted(trial)]
        reds = [trial for trial in reds if not trial.members & self.in_doubt]
        own_reds = defaultdict(list)
        for trial in filter(_is_own, reds):
            own_reds[trial.works[0]].append(trial)

        self.held: dict[str, Trial] = {}
        """Work whose last red is that of the base."""
        self.accused: dict[str, list[Trial]] = {}
        """Other work that has been red by itself, with those trials."""
        for name, trials in own_reds.items():
            excuses = baseline.red_gates(queue.works[name])
            if trials[-1].failed_gate not in excuses:
                self.accused[name] = [trial for trial in trials if trial.failed_gate not in excuses]
            elif len(trials) > 1 or baseline.fails_alike(trials[-1]):  # else it may mend the base, and have flaked
                self.held[name] = trials[-1]

        self.timeouts = [trial for trial in reds if trial.has_timed_out and not trial.is_hasty]
        unexplained = [trial for trial in reds if not trial.members & (self.accused.keys() | self.on_red_base)]
        unexplained = [red for red in unexplained if not queue.looks_flaky(red) or _has_repeated(red, unexplained)]
        self.to_search = _smallest([trial for trial in unexplained if not self._is_cleared_in_parts(trial)])
        """The red trials whose cause is not known."""

    def never_green(self, trial: Trial) -> list[str]:
        return [name for name in trial.works if name not in self.first_green]

    def _is_refuted(self, red: Trial) -> bool:
        """A green on an older head does not speak for the work on this one."""
        for green in self._greens:
            if green.number > red.number and green.members >= red.members and (green.is_current or not red.is_current):
                return True
        return False

    def _is_cleared_in_parts(self, red: Trial) -> bool:
        """All its work has been green since, for the first time. It may have been a flake: back in line."""
        return all(self.first_green.get(name, 0) > red.number for name in red.works)


def _is_own(trial: Trial) -> bool:
    return len(trial.works) == 1 and (trial.is_single or trial.is_current)


def _has_repeated(red: Trial, reds: list[Trial]) -> bool:
    """A failure that has been a flake before is searched for only if it comes again."""
    return red.purpose != "line" or any(other is not red and other.members >= red.members for other in reds)


def _smallest(reds: list[Trial]) -> list[Trial]:
    """A red trial explains each that holds all of its work. Of equal ones, the latest stays."""
    latest = {trial.members: trial for trial in reds}
    return [trial for members, trial in latest.items() if not any(other < members for other in latest)]
