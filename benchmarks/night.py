"""A night of 40 workstreams, at one second for five minutes. python benchmarks/night.py [nights|seeds|shapes]...

Agents take 2 to 6 s and the gate 2 s. The bound is the longest chain of agents, with one gate for each link.
"""

import random
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from _common import Repo, User, agent, executable, main, report

COUNT = 40
GATE_S = 2
# One workstream renames a function that a few others begin to call. Whichever side comes second mends that.
AGENT = """
me=$INSPAN_WORKSTREAM; echo $me >> {notes}/starts
if [ $INSPAN_ATTEMPT != 1 ]; then
  sleep 1.5; [ ! -e lib/renamed ] || rm -f lib/*.caller; echo "# Mended." >> lib/$me.py; exit
fi
read seconds role < {notes}/plan/$me; sleep $seconds
echo "PART = '$me'" > lib/$me.py
case $role in renames) touch lib/renamed;; calls) touch lib/$me.caller;; esac
if [ -e {notes}/edits-shared-files ]; then
  sed -i "2a - Port $me." NEWS.md; sed -i "\\$i\\\\    '$me'," lib/parts.py
fi
"""
GATE = """
number=$(flock {notes}/gates sh -c 'echo >> {notes}/gates; wc -l < {notes}/gates'); sleep {seconds}
if [ -e {notes}/flakes ] && [ $((number % 7)) = 3 ]; then echo "FAILED test_download - ConnectionError"; exit 1; fi
if [ -e lib/renamed ] && ls lib/*.caller; then echo "FAILED test_parts - AttributeError"; exit 1; fi
cat lib/*.py | python3 -
"""


@dataclass(frozen=True)
class Kind:
    most_of_bound: float
    most_starts: int
    most_gate_runs: int
    edits_shared_files: bool = False
    flakes: bool = False
    clashes: int = 0
    gate_slots: int | None = None


KINDS = {
    "clean": Kind(1.25, 40, 16),
    "shared files": Kind(1.3, 40, 16, edits_shared_files=True),
    "flaky": Kind(1.5, 40, 30, flakes=True),
    "clashes": Kind(1.7, 44, 70, clashes=4),
    "all three": Kind(2.0, 45, 85, edits_shared_files=True, flakes=True, clashes=4),
    "two gate slots": Kind(1.35, 40, 12, gate_slots=2),
}


def in_waves(*sizes):
    """Each workstream needs the whole wave before it."""
    names = iter(f"w{number}" for number in range(COUNT))
    waves = [[next(names) for _ in range(size)] for size in sizes]
    return {name: before for before, wave in zip([[], *waves], waves, strict=False) for name in wave}


SHAPES = {
    "a fan": in_waves(1, 1, 37, 1),
    "flat": in_waves(40),
    "four waves": in_waves(10, 10, 10, 10),
    "ten chains": {f"w{number}": [f"w{number - 10}"] * (number >= 10) for number in range(COUNT)},
}


def play(folder, kind_name, shape_name, seed):
    kind, needs, notes = KINDS[kind_name], SHAPES[shape_name], Path(tempfile.mkdtemp(dir=folder))
    seconds = write_plan(notes, kind, needs, random.Random(seed))
    gate = GATE.format(notes=notes, seconds=GATE_S)
    files = {"NEWS.md": "# News\n\n- Begin.\n", "lib/parts.py": "PARTS = [\n    'core',\n]\n", "gate.sh": gate}
    user = User(notes, Repo(notes / "repo", files))
    del user.env["PYTHONPATH"]  # which turns warnings into errors, and slows each start
    binary = str(executable(notes / "agent", AGENT.format(notes=notes)))
    listed = [
        {"id": name, "task": "Port it.", "needs": before, "agent_binary": binary} for name, before in needs.items()
    ]
    try:
        user.inspan("run", user.job(agent(), repo="none"))  # which starts Redis
        job, began = user.job(*listed, verify="bash gate.sh", gate_slots=kind.gate_slots), time.monotonic()
        result = user.json("run", job, "--slots", COUNT)
        taken_s = time.monotonic() - began
    finally:
        user.inspan("down")
    assert all(workstream["verified"] for workstream in result["workstreams"])

    @cache
    def chain_s(name):
        return seconds[name] + GATE_S + max(map(chain_s, needs[name]), default=0)

    ratio = taken_s / max(map(chain_s, needs))
    starts, gate_runs = (len((notes / name).read_text().splitlines()) for name in ("starts", "gates"))
    figures = f"{ratio:.2f}x its bound, {starts} agent starts, {gate_runs} gate runs"
    targets = f"targets {kind.most_of_bound}x, {kind.most_starts}, {kind.most_gate_runs}"
    is_met = ratio <= kind.most_of_bound and starts <= kind.most_starts and gate_runs <= kind.most_gate_runs
    report(f"{kind_name}, {shape_name}, seed {seed}", f"{figures} ({targets})", is_met)


def write_plan(notes, kind, needs, rng):
    """Return how long each agent takes. The clashes are within the largest group that has the same needs."""
    seconds = {name: round(rng.uniform(2, 6), 1) for name in needs}
    groups = [[name for name in needs if needs[name] == before] for before in needs.values()]
    renamer, *others = sorted(max(groups, key=len), key=seconds.get)
    roles = dict.fromkeys(rng.sample(others, kind.clashes), "calls") | {renamer: "renames"}
    (notes / "plan").mkdir()
    for name in needs:
        (notes / "plan" / name).write_text(f"{seconds[name]} {roles.get(name, 'ports')}\n")
    if kind.edits_shared_files:
        (notes / "edits-shared-files").touch()
    if kind.flakes:
        (notes / "flakes").touch()
    return seconds


def nights(folder):
    for kind in KINDS:
        play(folder, kind, "a fan", 1)


def seeds(folder):
    for seed in (2, 3):
        for kind in KINDS:
            play(folder, kind, "a fan", seed)


def shapes(folder):
    for shape in list(SHAPES)[1:]:
        for kind in ("clean", "shared files", "all three"):
            play(folder, kind, shape, 1)


if __name__ == "__main__":
    main(nights, seeds, shapes)
