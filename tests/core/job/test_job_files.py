"""Reading and checking job files."""

import json

import pytest

from inspan import InputError, Job, UnfitError, Workstream
from inspan.submit.submission import Submission
from inspan_core.run.gate import Gate


@pytest.fixture
def submit(tmp_path, repo, monkeypatch):
    monkeypatch.chdir(repo)

    def submit(text, name="job.yaml", **environ):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Submission(Job.load(tmp_path / name), environ)

    return submit


def test_the_whole_contract_loads(submit, repo, tmp_path):
    repo.write({".env.test": "A=1"})
    repo.git("remote", "add", "origin", tmp_path / "origin")
    (tmp_path / "audit.md").write_text("Audit it.\n")
    submission = submit("""
repo: .
base: main
branch: night/payments
verify: make ci
budget: 300
push: false
pr: draft
workspace: {setup: make deps, keep: [node_modules], copy: [.env.test], env: [NPM_TOKEN], read: [], write: []}
defaults: {backend: [claude, copilot], attempts: 3, timeout: 2h, idle_timeout: 15m, protect: [Makefile]}
workstreams:
  - id: schema
    task: Add an idempotency key to payments.
  - id: client-{each}
    each: [billing, checkout]
    needs: [schema]
    task: Move services/{each} to the new client.
    verify: make test-{each}
  - {id: audit, task_file: audit.md, needs: [client-*], expect: answer, backend: mini, max_tokens: 9, priority: 2,
     max_turns: 4, model: m, budget: 2, output_schema: {type: object, minProperties: 1, additionalProperties: false}}
""")
    _, billing, checkout, audit = submission.specs
    assert (checkout.id, checkout.task) == ("client-checkout", "Move services/checkout to the new client.")
    assert (billing.gates, billing.backend) == ([Gate("make ci"), Gate("make test-billing")], ("claude", "copilot"))
    assert (billing.timeout, billing.idle_timeout, billing.protect, billing.expect) == (
        7200,
        900,
        ("Makefile",),
        "changes",
    )
    assert submission.graph.needs["audit"] == ["client-billing", "client-checkout"]
    assert submission.graph.chain == {"schema": 3, "client-billing": 2, "client-checkout": 2, "audit": 1}
    assert audit.task == "Audit it.\n"
    assert audit.output_schema == {"type": "object", "minProperties": 1, "additionalProperties": False}


def test_amplihacks_list_form_loads_and_warns_of_unknown_keys(submit):
    entries = [
        {"issue": "TBD", "branch": "feat/a", "task": "One\ntwo", "owner": "x"},
        {"issue": "tbd", "branch": "fix/a", "task": "x", "owner": "y", "recipe": "investigation-workflow"},
        {"issue": "12", "branch": "c", "task": "\U0001f600", "max_runtime": 60},
        {"issue": 12, "branch": "d", "task": "x", "description": None},
    ]
    submission = submit(json.dumps(entries, indent="\t"), "workstreams.json", AMPLIHACK_MAX_RUNTIME="900")
    assert [spec.id for spec in submission.specs] == ["a", "a-2", "issue-12", "issue-12-4"]
    assert [spec.timeout for spec in submission.specs] == [900, 900, 60, 900]
    assert (submission.specs[1].expect, submission.specs[2].task) == ("answer", "\U0001f600")
    [notice] = submission.notices
    assert "workstreams.json:6: ignoring the unknown field 'owner'" in notice


CLEAN = """\
budget: 300
workstreams:
- {id: '1.10', task: 'no', backend: [mock], timeout: 5400}
- {id: b, task: t, needs: ['1.10']}
"""


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[mock]", "Mock"),
        CLEAN.replace("'", ""),
        CLEAN.replace("['1.10']", "1.10"),
        CLEAN.replace("5400", "90m"),
        CLEAN.replace("5400", "1h 30 min"),
        CLEAN.replace("300", "$300"),
        "---\n# A comment\nverify:\n" + CLEAN,
        CLEAN.replace("{id: b, task: t,", "{<<: {task: t, id: other}, id: b,"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(submit, typed):
    clean, other = submit(CLEAN), submit(typed)
    assert (other.fingerprint, other.job.budget) == (clean.fingerprint, 300)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("workstreams:\n- task: a\n  verfy: x\n", 3, "unknown field 'verfy'. Did you mean 'verify'?"),
        ("workspace:\n  setp: x\nworkstreams: [{task: a}]\n", 2, "Did you mean 'setup'?"),
        (
            "- {id: a, task: x}\n- id: b\n  task: x\n  needs: [aa]\n",
            4,
            "b needs 'aa', which is no workstream. Did you mean 'a'?",
        ),
        ("- {id: a, task: x, needs: b}\n- {id: b, task: x, needs: a}\n", 1, "a needs b needs a"),
        ("- {id: a, task: x, needs: a}\n", 1, "cycle"),
        ("- {id: a, task: x}\n- {id: a, task: y}\n", 2, "the id 'a' is used twice"),
        ("- {id: a/b, task: x}\n", 1, "Try 'a-b'"),
        ("- task: x\n  branch: my branch\n", 2, "not a valid branch name. Try 'my-branch'"),
        ("- task: x\n  branch: --force\n", 2, "not a valid branch name"),
        (
            "workstreams: [{task: x}]\ndefaults:\n  backend: clade\n",
            3,
            "unknown backend 'clade'. Did you mean 'claude'?",
        ),
        ("workstreams: [{task: x}]\nbase: mian\n", 2, "no base 'mian'. Did you mean 'main'?"),
        ("- task: x\n  base: --all\n", 2, "no base '--all'"),
        ("- task: x\n  repo: nowhere\n", 2, "there is no directory"),
        ("- task: x\n  task: y\n", 2, "'task' is given twice"),
        ("- id: a\n", 1, "has no task"),
        ("- task_file: missing.md\n", 1, "Cannot read"),
        ("- task: x\n  timeout: soon\n", 2, "not a duration"),
        ("- task: x\n  attempts: 0\n", 2, "greater than 0"),
        ("- task: x\n  expect: magic\n", 2, "'changes', 'answer' or 'any'"),
        ("- task: x\n  output_schema: {type: thing}\n", 2, "not a JSON Schema"),
        ("- task: x\n  each: [a]\n  repo: {each}\n", 3, "Put it in quotes"),
        ("- task: x\n  branch: fix/{each}\n", 2, "has no `each` list"),
        ("- task: x\n  each: ['a b']\n  verify: test \"{each}\"\n", 3, "needs quoting"),
        ("- task: x\n  agent_binary: aider\n  max_turns: 3\n", 1, "cannot honour max_turns"),
        ("budget: 1,500\nworkstreams: [{task: x}]\n", 1, "without commas"),
        ("push: true\nworkstreams: [{task: x}]\n", 1, "no remote named origin"),
        ("workspace: {copy: [../secret]}\nworkstreams: [{task: x}]\n", 1, "inside the repository"),
        ("workspace: {copy: ['**.env']}\nworkstreams: [{task: x}]\n", 1, "as in **/*.env"),
        ("- just a task\n", 1, "must be a mapping"),
        ("- task: fix: this\n", 1, "not valid YAML"),
        ("workstreams: []\n", 1, "no workstreams"),
        ("", 1, "a job is a list of workstreams"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line_and_a_way_out(submit, text, line, words):
    with pytest.raises(InputError) as refusal:
        submit(text)
    assert f"job.yaml:{line}: " in str(refusal.value) and words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[\n{"task": "a"},\n]', "not valid JSON"),
        ('[{"task": "a",\n"task": "b"}]', "job.json:2: 'task' is given twice"),
        ('[{"task": "a", "task"\n: "b"}]', "'task' is given twice"),
        ('[{"task": "a"}]'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_wrong_json_is_refused(submit, text, words):
    with pytest.raises(InputError, match=words):
        submit(text, "job.json")


def test_a_number_in_json_that_serves_as_text_stays_as_it_was_typed(submit):
    text = '[{"id": 1.10, "task": "x", "budget": 2.50}, {"id": "py", "task": "x", "each": [3.9, 3.10], "needs": 1.10}]'
    submission = submit(text, "job.json")
    assert submission.graph.needs == {"1.10": [], "py-3.9": ["1.10"], "py-3.10": ["1.10"]}
    assert json.loads(submission.rows()[0]["fields"]["spec"])["budget"] == 2.5


RECIPE = """\
name: r
expect: changes
context_validation: {target: optional}
steps:
- {id: '1', type: bash, command: make, when_tags: [x], timeout: 90}
"""


@pytest.fixture
def with_recipe(submit, tmp_path):
    def with_recipe(text, name="r.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return submit(f"- {{task: x, recipe: {name}}}")

    return with_recipe


def test_a_recipe_as_people_type_it_means_the_same(with_recipe):
    typed = """\ufeff\
name: r
expect: Changes
context_validation: {target: Optional}
steps:
- {id: 1, type: BASH, command: make, when_tags: x, timeout: 1.5m}
""".replace("\n", "\r\n")
    clean, other = with_recipe(RECIPE), with_recipe(typed, "R2.YML")
    assert list(other.library.recipes.values()) == list(clean.library.recipes.values())


@pytest.mark.parametrize(
    ("fields", "words"),
    [("command: other", "'command' is given twice"), ("context: {a: 1}, sub_context: {a: 2}", "mean the same")],
)
def test_a_step_that_says_one_thing_twice_is_refused(with_recipe, fields, words):
    with pytest.raises(InputError, match=f"r.yaml:5: .*{words}"):
        with_recipe(RECIPE.replace("timeout: 90", fields))


def test_of_a_recipes_unknown_fields_only_the_misspelt_get_a_notice(with_recipe):
    [notice] = with_recipe(RECIPE.replace("when_tags: [x]", "Condition: ready, owner: me")).notices
    assert notice.endswith("r.yaml:5: ignoring the unknown field 'Condition'. Did you mean 'condition'?")


def test_agent_options_as_people_type_them_mean_the_same(submit):
    [typed] = submit("- {task: x, agent: {env: {PORT: 8080}, builtin_tools: Shell, instructions_mode: Replace}}").specs
    [clean] = submit(
        "- {task: x, agent: {env: {PORT: '8080'}, builtin_tools: [shell], instructions_mode: replace}}"
    ).specs
    assert typed == clean and typed.agent.env == {"PORT": "8080"}


def test_the_job_file_alone_is_no_uncommitted_change(submit, repo):
    assert not submit("- task: x", repo.path / "job.yaml").notices
    repo.write({"draft.py": ""})
    assert "Uncommitted changes" in submit("- task: x", repo.path / "job.yaml").notices[0]


def test_a_value_of_each_stays_one_word_in_a_gate(submit):
    [spec] = submit("- {task: x, each: ['a; rm b'], verify: 'make {each}'}").specs
    assert spec.verify == "make 'a; rm b'"


@pytest.mark.parametrize(
    ("binary", "backend"),
    [("", "claude"), ("claude", "claude"), ("copilot", "copilot"), ("codex", "cli"), ("/opt/claude", "cli")],
)
def test_the_agent_binary_picks_the_backend_where_none_is_named(submit, binary, backend):
    from_environment, own = submit("[{task: x}, {task: x, agent_binary: copilot}]", AMPLIHACK_AGENT_BINARY=binary).specs
    assert (from_environment.backend, own.backend) == ((backend,), ("copilot",))


def test_a_backend_that_cannot_run_here_is_left_out_of_a_failover_list_with_one_notice(submit):
    submission = submit("- {task: x, each: [a, b], backend: [cli, mock], agent_binary: absent}")
    assert list(submission.check_here(served=())) == ["mock"]
    assert [spec.backend for spec in submission.specs] == [("mock",)] * 2
    [notice] = submission.notices
    assert notice.startswith("Leaving out the cli backend.")
    with pytest.raises(UnfitError, match="absent"):
        submit("- {task: x, agent_binary: absent}").check_here(served=())


def test_a_job_is_refused_where_its_agents_would_be_nested_too_deep(submit):
    assert submit("- task: x", AMPLIHACK_SESSION_DEPTH="2").specs
    with pytest.raises(InputError, match="would be 4 deep"):
        submit("- task: x", AMPLIHACK_SESSION_DEPTH="3")


def test_a_job_from_python_names_the_place_of_a_mistake():
    with pytest.raises(InputError, match=r"workstreams\[0\].needs: a needs 'b'"):
        Submission(Job(repo="none", workstreams=[Workstream(id="a", task="x", needs=["b"])]))


def test_too_many_workstreams_are_refused():
    with pytest.raises(InputError, match="more than 50,000"):
        Submission(Job(repo="none", workstreams=[Workstream(task="x", each=range(50_001))]))
