"""A job file is refused with an InputError, or becomes workstreams that a worker can read back."""

import contextlib
import json
from pathlib import Path

from inspan_core.errors import InputError
from inspan_core.job.entry import Surroundings
from inspan_core.job.expand import expand
from inspan_core.job.graph import connect
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.rows import rows
from inspan_core.job.spec import Spec
from inspan_core.job.workstream import Workstream

SEEDS = [
    "- task: x\n  context: {a: 1, b: 1.5, c: true}\n  description: d\n",
    "- {id: a, task: x, each: [b, c], dir: '{each}'}\n- {task: y, needs: [a-*], timeout: 1h30m, budget: $3}\n",
    "defaults: &d {attempts: 2, protect: [a*]}\nworkstreams:\n- {<<: *d, task: x, issue: '#1'}\n",
    "- task: x\n  output_schema: {type: object, pattern: a, $schema: b}\n  agent: {script: [{say: 1}]}\n",
    "merge: {a: union, b: {run: c}}\nworkspace: {keep: a}\ngoal: g\n",
    '- {task: x, context: {a: !!int 1, b: !!float 1, c: 0x1, d: "\\U00000041"}}',
    "research: {topic: t, depth: 2}\n",
    "%YAML 1.1\n---\n- {task: x, task_file: a, agent_binary: ~/b, recipe: reviewed-workflow}",
]
WORDS = [f"{name}: " for name in [*Job.model_fields, *Workstream.model_fields]]
WORDS += ["!!int ", "!!float ", "!!bool ", "&a ", "*a", "<<: ", "{each}", '"\\ud800"', '"\\0"', '"\\U', ".inf", ".nan"]
WORDS += ["0x", "0o", "0b", "_", "~a", "? ", "|\n", "\n  ", "\n- ", "9" * 30, "[" * 40, "]" * 40, "null", "' '"]


def check(data, name="job.yaml"):
    Path(name).write_bytes(data)
    with contextlib.suppress(InputError):
        job = Job.load(name)
        if any("/" in given.task_file + given.recipe + job.defaults.recipe for given in job.workstreams):
            return  # which would read files outside the scratch folder
        specs = expand(job, Surroundings(["mock"], lambda _: "mock", Library()))
        check_stored(job, specs, rows(specs, connect(job, specs), {spec.id: 1 for spec in specs}))


def check_stored(job, specs, stored):
    json.dumps(stored, allow_nan=False)
    assert len(Job.from_stored(job.to_stored()).workstreams) == len(job.workstreams)
    for spec, row in zip(specs, stored, strict=True):
        read_back = Spec.from_stored(row["fields"]["spec"])
        assert (read_back.id, read_back.task, read_back.gates) == (spec.id, spec.task, spec.gates)
        assert read_back.context == spec.context
