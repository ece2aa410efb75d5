"""The dependencies between a job's workstreams."""

import fnmatch
import graphlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from inspan_core.errors import suggest
from inspan_core.job.entry import EACH
from inspan_core.job.job import Job
from inspan_core.job.size import MAX_JOB_BYTES, bytes_in
from inspan_core.job.spec import Spec

MAX_NEEDS = 1_000_000


@dataclass(frozen=True)
class Graph:
    needs: dict[str, list[str]]
    dependants: dict[str, list[str]]
    chain: dict[str, int]
    """How many workstreams stand on the longest path from each one to the end, itself included."""

    @classmethod
    def of(cls, needs: dict[str, list[str]]) -> Self:
        """Raise graphlib.CycleError if there is a cycle."""
        dependants: dict[str, list[str]] = {name: [] for name in needs}
        for name, its_needs in needs.items():
            for need in its_needs:
                dependants[need].append(name)
        chain: dict[str, int] = {}
        for name in reversed(list(graphlib.TopologicalSorter(needs).static_order())):
            chain[name] = 1 + max((chain[dependant] for dependant in dependants[name]), default=0)
        return cls(needs, dependants, chain)


def connect(job: Job, specs: Sequence[Spec]) -> Graph:
    """Resolve each `needs`: an id, a glob, or the id of an entry with `each`, which stands for all of its values."""
    by_id = {spec.id: spec for spec in specs}
    matches: dict[str, list[str]] = defaultdict(list)
    for spec in specs:
        entry = job.workstreams[spec.entry] if job.workstreams else None  # an agent's workstreams are not listed
        if entry and entry.each and EACH not in entry.id:
            matches[entry.id].append(spec.id)
    matches.update({name: [name] for name in by_id})

    needs: dict[str, list[str]] = {}
    edges = stored_bytes = 0
    for spec in specs:
        place = ("workstreams", spec.entry, "needs")
        found: dict[str, None] = {}
        for pattern in dict.fromkeys(spec.needs):
            if pattern not in matches:
                matches[pattern] = fnmatch.filter(by_id, pattern)
            if not matches[pattern]:
                others = [name for name in by_id if name != spec.id] or ["(there is no other workstream)"]
                job.refuse(place, f"{spec.id} needs {pattern!r}, which is no workstream. {suggest(pattern, others)}")
            names = [name for name in matches[pattern] if name != spec.id or name == pattern]
            edges += len(names)
            stored_bytes += bytes_in("".join(names)) + len(names) * bytes_in(spec.id)  # each side names the other
            if edges > MAX_NEEDS:
                job.refuse(place, f"the job has more than {MAX_NEEDS:,} dependencies. Split it.")
            if stored_bytes > MAX_JOB_BYTES:
                job.refuse(place, f"the job's dependencies take more than {MAX_JOB_BYTES >> 20} MB. Shorten the ids.")
            found |= dict.fromkeys(names)
        needs[spec.id] = list(found)

    try:
        return Graph.of(needs)
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        place = ("workstreams", by_id[cycle[0]].entry, "needs")
        job.refuse(place, f"the dependencies form a cycle: {' needs '.join(cycle)}. Remove one of them.")
