"""Workstreams as the ledger stores them. lua/schema.lua describes the fields."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from inspan_core.job.graph import Graph
from inspan_core.job.job import MAX_WORKSTREAMS
from inspan_core.job.spec import Spec
from inspan_core.run.gate import Gate
from inspan_core.run.trial import BaseGate


def rows(
    specs: Sequence[Spec], graph: Graph, branch_of: Mapping[str, int | None], *, is_check: bool = False
) -> list[dict[str, Any]]:
    """`branch_of` gives the number of each workstream's branch. `is_check` is for `check --gate`."""
    uses = Counter((branch_of.get(spec.id), gate) for spec in specs for gate in spec.gates)
    stored: list[dict[str, Any]] = []
    for position, spec in enumerate(specs):
        branch = branch_of.get(spec.id)
        shared = tuple(gate.to_stored() for gate in spec.gates if uses[branch, gate] > 1)
        stored.append(row_of(spec.model_copy(update={"shared_gates": shared}), graph, branch, position))
    _add_base_gates(stored, specs, uses, is_check=is_check)
    return stored


def row_of(spec: Spec, graph: Graph, branch: int | None, position: int) -> dict[str, Any]:
    needs = graph.needs[spec.id]
    fields = {
        "spec": spec.model_dump_json(exclude_defaults=True),
        "title": spec.title,
        "gates": json.dumps([gate.from_root for gate in spec.gates]) if spec.gates else None,
        "branch": branch,
        "backend": spec.backend[0],
        "backends": " ".join(spec.backend),
        "choice": _choice(spec),
        "candidates": json.dumps(list(map(_route, spec.rivals))) if spec.candidates else None,
        "needs": " ".join(needs) or None,
        "dependants": " ".join(graph.dependants[spec.id]) or None,
        "unmet": len(needs),
        "score": str(_score(spec, graph.chain[spec.id], position)),
        "priority": spec.priority,
        "attempts": spec.attempts,
        "budget": spec.budget,
        "max_tokens": spec.max_tokens,
    }
    return {"id": spec.id, "fields": {name: value for name, value in fields.items() if value is not None}}


def _add_base_gates(
    stored: Sequence[dict[str, Any]], specs: Sequence[Spec], uses: Counter[tuple[int | None, Gate]], *, is_check: bool
) -> None:
    """Name the gates to run on the base, each in the first row that has it.

    Those are the shared ones of work that needs no other. A branch with none gets one as a sample, to try its setup.
    """
    timeout_s = max((spec.timeout or 0 for spec in specs), default=None)
    named: set[tuple[int, Gate]] = set()
    samples: dict[int, tuple[dict[str, Any], BaseGate]] = {}
    for row, spec in zip(stored, specs, strict=True):
        branch = row["fields"].get("branch")
        for gate in spec.gates if branch and spec.may_land else ():
            if (branch, gate) in named or (row["fields"]["unmet"] and gate != spec.job_gate):
                continue
            base_gate = BaseGate(gate.to_stored(), uses[branch, gate] > 1, timeout_s)
            if base_gate.is_shared or is_check:
                named.add((branch, gate))
                row.setdefault("base_gates", {})[f"gate:{base_gate.gate}"] = base_gate.to_json()
            else:
                samples.setdefault(branch, (row, base_gate))
    for branch in samples.keys() - {branch for branch, _ in named}:
        row, base_gate = samples[branch]
        row["base_gates"] = {"sample": base_gate.to_json()}


def _route(rival: Spec) -> dict[str, str | bool]:
    agent = rival.model_dump_json(include={"backend", "model", "agent_binary"})
    return {"backends": " ".join(rival.backend), "choice": _choice(rival) or False, "agent": agent}


def _choice(spec: Spec) -> str | None:
    """On one worker and backend, work with the same choice of model and agent binary is paid for by the same login."""
    if not (spec.model or spec.agent_binary):
        return None
    return hashlib.sha256(json.dumps([spec.model, spec.agent_binary]).encode()).hexdigest()[:12]


def _score(spec: Spec, chain: int, position: int) -> int:
    """Lowest first: by priority, then by the longest chain that waits for it, then in the job's order."""
    span = MAX_WORKSTREAMS + 1
    return (-spec.priority * span - chain) * span + position
