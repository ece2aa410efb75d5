"""Gates that share a port or a database are red side by side. A flake looks the same, but is the rarer result."""

from inspan_worker.landing.planner.queue import Queue, Trial

FEWEST_COLLISIONS = 2


def may_collide(queue: Queue) -> bool:
    """Until crowded trials have mostly been green, a crowded red says nothing of the work."""
    return queue.crowded_reds >= queue.crowded_greens


def have_collided(queue: Queue) -> bool:
    """Whether crowded trials are mostly red, and one of them has been green since."""
    if queue.takes_turns or queue.crowded_reds < FEWEST_COLLISIONS or not may_collide(queue):
        return False
    greens = [trial for trial in queue.trials if trial.state == "green" and not trial.was_crowded]
    return any(_is_same(red, green) for red in crowded_reds(queue) for green in greens)


def crowded_reds(queue: Queue) -> list[Trial]:
    return [trial for trial in queue.trials if trial.state == "red" and trial.was_crowded]


def _is_same(red: Trial, green: Trial) -> bool:
    return red.works == green.works and red.failed_gate in green.gates and green.purpose != "as_written"
