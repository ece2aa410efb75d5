"""Jobs that are small as they are written, and too large or too deep as they expand."""

import json
import resource
import subprocess
import sys

import pytest
from pydantic import ValidationError

from harness import INSPAN
from inspan import InputError, Job, Workstream
from inspan.submit.submission import Submission
from inspan_core.job import size
from inspan_core.job.plan import Plan
from inspan_core.job.recipes import conditions
from inspan_core.job.spec import Spec

LONG = "x" * 100_000
TOO_LARGE, TOO_MANY, TOO_DEEP = "more than 64 MB", "more than 2,000,000 values", "more than 64 deep"


def many(text, count=200):
    return ",".join([text] * count)


def as_json(*workstreams, **fields):
    return json.dumps({"repo": "none", "workstreams": workstreams, **fields})


def doubled(times, value):
    for _ in range(times):
        value = [value, value]
    return value


def recipe(context, step):
    return json.dumps({"name": "r", "context": context, "steps": [{"id": "a", **step}]})


ALIASES = f"- {{task: &a {LONG}, context: {{b: &b [{many('*a')}], c: [{many('*b')}]}}}}"
FILES = {
    "aliases.yaml": (ALIASES, TOO_LARGE),
    "itself.yaml": ("&a [*a]", TOO_DEEP),
    "deep.yaml": ("[" * 400 + "]" * 400, TOO_DEEP),
    "deep.json": ("[" * 400 + "]" * 400, TOO_DEEP),
    "deeper.json": ("[" * 100_000, TOO_DEEP),
    "values.json": (f"[{many('{}', 1_100_000)}]", TOO_MANY),
    "workstreams.json": (as_json(*[{}] * 60_000), "more than 50,000"),
    "each.json": (as_json({"task": "x", "each": list(range(1000))}, verify=LONG), TOO_LARGE),
    "filled.json": (as_json({"task": "{each}" * 1000, "each": [LONG]}), TOO_LARGE),
    "defaults.json": (as_json(*[{"task": "x"}] * 1000, defaults={"agent": {"instructions": LONG}}), TOO_LARGE),
    "needs.json": (
        as_json(
            {"id": "a" * 120, "task": "x", "each": list(range(600))},
            {"id": "b" * 120, "task": "x", "each": list(range(600)), "needs": "a*"},
        ),
        TOO_LARGE,
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_expands_too_far_is_refused_with_the_limit(tmp_path, name):
    text, limit = FILES[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{limit}"):
        Submission(Job.load(tmp_path / name))


@pytest.mark.parametrize("level", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_and_merge_keys_count_each_time_they_are_used(tmp_path, monkeypatch, level):
    monkeypatch.setattr(size, "MAX_VALUES", 10_000)
    levels = [f"l{n}: &l{n} " + level.format(many(f"*l{n - 1}", 9)) for n in range(1, 7)]
    (tmp_path / "job.yaml").write_text("\n".join(["l0: &l0 {}", *levels]))
    with pytest.raises(InputError, match=TOO_MANY):
        Job.load(tmp_path / "job.yaml")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to this limit")
def test_the_command_exits_2_within_a_gigabyte(user):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    (user.folder / "job.yaml").write_text(ALIASES)
    argv = [*INSPAN, "run", user.folder / "job.yaml"]
    ended = subprocess.run(argv, env=user.env, cwd=user.repo, capture_output=True, text=True, preexec_fn=limit)
    assert ended.returncode == 2 and TOO_LARGE in ended.stderr


def test_the_deepest_schema_that_is_allowed_can_be_checked_and_read_back():
    schema = {}
    for _ in range(size.MAX_DEPTH - 3):
        schema = {"items": schema}
    [row] = Submission(Job(repo="none", workstreams=[Workstream(task="x", output_schema=schema)])).rows()
    assert Spec.from_stored(row["fields"]["spec"]).output_schema == schema


@pytest.mark.parametrize(("value", "limit"), [(doubled(10, LONG), TOO_LARGE), (doubled(400, 1), TOO_DEEP)], ids=[1, 2])
def test_a_job_from_python_has_the_same_limits(value, limit):
    with pytest.raises(InputError, match=f"workstreams: .*{limit}"):
        Submission(Job(repo="none", workstreams=[Workstream(task="x", context={"a": value})]))
    with pytest.raises(InputError, match=f"script: .*{limit}"):
        Workstream(task="x", agent={"script": [{"say": value}]})


def test_a_range_is_counted_before_it_is_unrolled():
    with pytest.raises(ValidationError, match=TOO_MANY):
        Workstream(task="x", each=range(size.MAX_VALUES + 1))


def test_a_plan_that_repeats_a_long_goal_is_refused():
    plan = Plan(task_type="Development", workstreams=[{"name": str(n), "description": "x"} for n in range(100)])
    with pytest.raises(InputError, match=TOO_LARGE):
        plan.job(LONG * 10)


@pytest.mark.parametrize(
    "text",
    [
        recipe({}, {"prompt": "{{task_description}}" * 1000}),
        recipe({"a": "x"}, {"recipe": "r.json", "context": {"a": "{{a}}" * 100}}),
    ],
    ids=["prompt", "sub-recipes"],
)
def test_templates_that_grow_too_large_are_refused_at_submit(tmp_path, text):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=f"the templates of step a: .*{TOO_LARGE}"):
        Submission(Job(repo="none", workstreams=[Workstream(task=LONG, recipe=tmp_path / "r.json")]))


def test_a_template_that_grows_with_a_steps_output_fails_its_recipe(fleet, tmp_path):
    steps = [{"id": "a", "command": "seq 30000", "output": "a"}, {"id": "b", "prompt": "{{a}}" * 1000}]
    (tmp_path / "r.json").write_text(json.dumps({"name": "r", "steps": steps}))
    [result] = fleet.run("none", {"task": "x", "backend": "mock", "recipe": tmp_path / "r.json"}).workstreams
    assert result.reason_code == "recipe_failed" and TOO_LARGE in result.reason


@pytest.mark.parametrize("condition", ["a.replace('x', a)", "a.join(a)", f"str([{many('a', 10_000)}])"], ids=[1, 2, 3])
def test_a_condition_cannot_fill_a_workers_memory(condition):
    with pytest.raises(InputError, match=TOO_LARGE):
        conditions.is_true(condition, {"a": "x" * 10_000})


def test_more_mistakes_than_can_be_listed_are_counted(tmp_path):
    wrong = ", ".join(f"k{n}: 1" for n in range(400))
    (tmp_path / "job.yaml").write_text(f"workstreams: [&a {{{wrong}}}, {many('*a', 299)}]")
    with pytest.raises(InputError, match="120,000 mistakes"):
        Job.load(tmp_path / "job.yaml")
