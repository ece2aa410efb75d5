"""Workstreams as the ledger stores them. lua/schema.lua describes the fields."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from inspan_core.job.graph import Graph
from inspan_core.job.job import MAX_WORKSTREAMS
from inspan_core.job.spec import Spec


def rows(specs: Sequence[Spec], graph: Graph, branch_of: Mapping[str, int | None]) -> list[dict[str, Any]]:
    """`branch_of` gives the number of each workstream's branch."""
    uses = Counter((branch_of.get(spec.id), gate) for spec in specs for gate in spec.gates)
    stored = []
    for position, spec in enumerate(specs):
        branch, needs = branch_of.get(spec.id), graph.needs[spec.id]
        shared = tuple(gate.to_stored() for gate in spec.gates if gate == spec.job_gate or uses[branch, gate] > 1)
        fields = {
            "spec": spec.model_copy(update={"shared_gates": shared}).model_dump_json(exclude_defaults=True),
            "title": spec.title,
            "gates": json.dumps([gate.from_root for gate in spec.gates]) if spec.gates else None,
            "branch": branch,
            "backend": spec.backend[0],
            "backends": " ".join(spec.backend),
            "needs": " ".join(needs) or None,
            "dependants": " ".join(graph.dependants[spec.id]) or None,
            "unmet": len(needs),
            "score": str(_score(spec, graph.chain[spec.id], position)),
            "priority": spec.priority,
            "attempts": spec.attempts,
            "budget": spec.budget,
            "max_tokens": spec.max_tokens,
        }
        stored.append({"id": spec.id, "fields": {name: value for name, value in fields.items() if value is not None}})
    return stored


def _score(spec: Spec, chain: int, position: int) -> int:
    """Lowest first: by priority, then by the longest chain that waits for it, then in the job's order."""
    span = MAX_WORKSTREAMS + 1
    return (-spec.priority * span - chain) * span + position
