"""Workstreams as the ledger stores them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from inspan_core.job.graph import Graph
from inspan_core.job.job import MAX_WORKSTREAMS
from inspan_core.job.spec import Spec


def rows(specs: Sequence[Spec], graph: Graph, lane_of: Mapping[str, int | None]) -> list[dict[str, Any]]:
    uses = Counter((lane_of.get(spec.id), gate) for spec in specs for gate in spec.gates)
    stored = []
    for position, spec in enumerate(specs):
        lane, needs = lane_of.get(spec.id), graph.needs[spec.id]
        shared = tuple(gate for gate in spec.gates if gate == spec.job_verify or uses[lane, gate] > 1)
        fields = {
            "spec": spec.model_copy(update={"shared_gates": shared}).model_dump_json(exclude_defaults=True),
            "title": spec.title,
            "gates": json.dumps(spec.gates) if spec.gates else None,
            "lane": lane,
            "backend": spec.backend[0],
            "backends": " ".join(spec.backend),
            "needs": " ".join(needs) or None,
            "dependants": " ".join(graph.dependants[spec.id]) or None,
            "unmet": len(needs),
            "score": str(_score(spec, graph.chain[spec.id], position)),
            **{name: getattr(spec, name) for name in ("priority", "attempts", "budget", "max_tokens")},
        }
        stored.append({"id": spec.id, "fields": {name: it for name, it in fields.items() if it is not None}})
    return stored


def _score(spec: Spec, chain: int, position: int) -> int:
    """Lowest first: by priority, then by the longest chain that waits for it, then in the job's order."""
    span = MAX_WORKSTREAMS + 1
    return (-spec.priority * span - chain) * span + position
