"""Recipes: their templates and conditions, their files, and their steps on a real worker."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import executable, log_of, wait_for
from inspan import InputError
from inspan_core.job.recipes import conditions
from inspan_worker.kinds.recipe import templates
from waiting import wait_until

NASTY = "a  b * $(touch owned) `touch owned` 'q' \"d\" \\n $HOME\nEOF\nINSPAN_HEREDOC_1\ntouch owned"
PLACES = {
    "printf %s {{v}}": "{}",
    'printf %s "<{{ v }}>"': "<{}>",
    "printf %s '<{{v}} $HOME\\'": "<{} $HOME\\",
    "printf %s $'\\t{{v}}'": "\t{}",
    """printf %s "$(printf %s '{{v}}' {{v}} .)" # it's a comment""": "{0}{0}.",
    "# don't\ncat <<EOF\n{{v}} $((1<<2))\nEOF\nprintf %s {{v}}": "{0} 4\n{0}",
    "cat <<'EOF'\n{{v}} $HOME `x` \\$ it's\nEOF\nprintf %s {{v}}": "{0} $HOME `x` \\$ it's\n{0}",
    'x=$(cat <<-"END"\n\t{{v}}.\n\tEND\n); printf %s "$x" $((1<<3))': "{}.8",
    "cat <<<{{nested.v}}; printf %s {{missing.v}} $RECIPE_VAR_n": "{}\n5",
}


def bash(command, value, folder):
    (folder / "step.sh").write_text(templates.script(command, {"v": value, "nested": {"v": value}, "n": 5}))
    return subprocess.run(["bash", "step.sh"], cwd=folder, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("command", PLACES)
@pytest.mark.parametrize("value", [NASTY, "x" * 300_000], ids=["nasty", "long"])
def test_a_value_stays_data_wherever_it_stands_in_a_shell_step(tmp_path, command, value):
    assert bash(command, value, tmp_path) == PLACES[command].format(value)
    assert not (tmp_path / "owned").exists()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("a '\"\\$`(){}\n;#é", max_size=12), st.sampled_from(list(PLACES)))
def test_any_text_comes_through_a_shell_step(tmp_path_factory, value, command):
    assert bash(command, value, tmp_path_factory.getbasetemp()) == PLACES[command].format(value)


CONTEXT = {"n": "5", "flag": "true", "plan": {"type": "Q&A", "items": [1, 2]}, "text": " Hello "}


@pytest.mark.parametrize(
    "condition",
    [
        "n == 5 and 5 == '5' and n != 6 and n < 10",
        "flag == true and not unknown and unknown.deep == null",
        "plan.type in ['Q&A', 'Other'] and len(plan.items) == 2 and '2' in plan.items",
        "text.strip().lower().startswith('he') and 'ell' in text and 'x' not in unknown",
        "int(n) >= max(1, 2)\n  or false",
    ],
)
def test_conditions_follow_amplihacks_rules(condition):
    assert conditions.is_true(condition, CONTEXT) and not conditions.is_true(f"not ({condition})", CONTEXT)


@pytest.mark.parametrize(
    "condition", ["__import__('os')", "text.__class__()", "text.format(n)", "9 ** 9 ** 9", "n =", "int(text)"]
)
def test_a_condition_runs_no_python(condition):
    with pytest.raises(InputError, match="cannot be evaluated"):
        conditions.is_true(condition, CONTEXT)


@pytest.fixture
def cook(tmp_path):
    """Write recipes, and return a workstream that runs the first with an agent that is a shell script."""

    def cook(text, agent='echo "$2" | tail -1', **others):
        for name, content in {"main": text, **others}.items():
            (tmp_path / f"{name}.yaml").write_text(f"name: {name}\n{content}")
        binary = executable(tmp_path / "agent", agent)
        return {"id": "a", "task": "The task.", "recipe": tmp_path / "main.yaml", "agent_binary": binary}

    return cook


def test_a_recipe_that_calls_no_agent_costs_nothing(fleet, repo, cook):
    assert fleet.run(repo, cook("steps:\n- {id: only, command: touch a}\n")).cost_usd == 0


def test_steps_pass_context_through_conditions_json_hooks_and_sub_recipes(fleet, repo, cook, tmp_path):
    work = cook(
        """
version: 2
unknown_key: ignored
context: {greeting: hello, limit: 2}
context_validation: {task_description: nonempty, repo_path: git_repo}
output: last
hooks:
  pre_step: echo "<{{step_id}}" >> hooks
  post_step: echo "{{step_id}}>" >> hooks
  on_error: echo error >> hooks
steps:
- {id: data, command: 'mkdir sub; echo ''{"count": 3}''', output: data}
- {id: skipped, command: touch skipped, condition: data.count < limit}
- id: think
  agent: amplihack:core:architect
  prompt: 'It is {"colour": "{{greeting}}"} here.'
  parse_json: true
  output: idea
- {id: broken, command: exit 3, continue_on_error: true}
- {id: inner, recipe: sub, context: {given: '{{idea.colour}} #{{issue_number}}'}}
- {id: end, command: 'echo {{back}} {{own}} | tee result', working_dir: sub, output: last}
""",
        sub="steps:\n- {id: show, command: 'echo {{given}}', output: back}\n",
    )
    run = fleet.submit(repo, work | {"issue": 7, "context": {"own": "mine"}})
    (tmp_path / "sub.yaml").unlink()
    result = run.wait()["a"]
    assert result.answer == repo.show(result.commit, "sub/result") == "hello #7 mine"
    assert repo.show(result.commit, "hooks").split() == [
        "<data",
        "data>",
        "<think",
        "think>",
        "<broken",
        "error",
        "<inner",
        "inner>",
        "<end",
        "end>",
    ]
    assert "skipped" not in repo.files(result.commit)


def test_the_agent_binary_is_right_three_levels_down_with_one_warning_where_unset(fleet, cook):
    inner = "steps:\n- {id: show, command: sh -c 'printenv AMPLIHACK_AGENT_BINARY'}\n"
    work = cook("steps:\n- {id: down, recipe: sub}\n", sub=inner)
    assert fleet.run("none", work)["a"].answer == str(work["agent_binary"])
    run = fleet.submit("none", work | {"agent_binary": "", "backend": "mock", "each": [1, 2]})
    assert [it.answer for it in run.wait().workstreams] == ["claude"] * 2 and len(log_of(run, "warning")) == 1


def test_a_parallel_group_runs_shell_and_agent_steps_together(fleet, cook):
    meet = "touch $me; while [ $(ls | wc -l) -lt 3 ]; do sleep 0.02; done; echo $me"
    steps = f"""steps:
- {{id: a, parallel_group: g, output: a, command: 'me=a; {meet}'}}
- {{id: b, parallel_group: g, output: b, prompt: b}}
- {{id: c, parallel_group: g, output: c, prompt: c}}
- {{id: all, command: 'echo {{{{a}}}}{{{{b}}}}{{{{c}}}}'}}
"""
    assert fleet.run("none", cook(steps, f'me=$(echo "$2" | tail -1); {meet}'))["a"].answer == "abc"


def test_each_finished_step_is_a_checkpoint(cluster, repo, cook, tmp_path):
    stall = f"touch {tmp_path}/stalled; [ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'never')}; }}"
    steps = (
        f"steps:\n- {{id: one, prompt: x, output: said}}\n- {{id: two, command: '{stall}; echo {{{{said}}}} >> log'}}\n"
    )
    doomed = cluster.start_worker("cli", INSPAN_LEASE="3")
    run = cluster.submit(repo, cook(steps, "echo first >> log; echo remembered"))
    wait_until((tmp_path / "stalled").exists)
    doomed.kill()
    cluster.start_worker("cli", INSPAN_LEASE="3")
    assert repo.show(run.wait()["a"].commit, "log") == "first\nremembered"


def test_the_reviewed_workflow_lands_only_what_a_reader_has_approved(fleet, repo, tmp_path):
    both = """case "$2" in
        *"back before"*"it good."*+good*) touch scribble; echo '{"approved": true, "comments": ""}';;
        *"Review another"*) echo x > README.md; echo '{"approved": false, "comments": "Make it good."}';;
        *"Make it good."*) echo good > a; echo Mended.;;
        *) echo bad > a;;
    esac"""
    work = {"id": "a", "task": "x", "recipe": "reviewed-workflow", "agent_binary": executable(tmp_path / "agent", both)}
    result = fleet.run(repo, work, work | {"id": "b", "attempts": 1, "branch": "other"})
    assert (result["a"].attempts, result["a"].answer) == (2, "Mended.")
    assert repo.git("diff", "--name-only", "main", result["a"].commit) == "a"
    assert result["b"].reason == "the step review did not approve it: Make it good."


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("steps:\n- {id: a, command: echo oops >&2; exit 3}", "step a: `echo oops >&2; exit 3` exited with 3: oops"),
        ("steps:\n- {id: a, command: sleep 600, timeout: 0.2}", "timed out"),
        ("steps:\n- {id: a, recipe: main}", "max_depth"),
        ("recursion: {max_total_steps: 1}\nsteps: [{id: a, command: ':'}, {id: b, command: ':'}]", "max_total_steps"),
        ("steps:\n- {id: a, prompt: words, parse_json: true, parse_json_required: true}", "holds no JSON"),
        ("steps:\n- {id: a, command: ':', condition: int('x')}", "cannot be evaluated"),
        ("context_validation: {target: nonempty}\nsteps: [{id: a, command: ':'}]", "`target`"),
        ("extends: other", "`extends`"),
        ("steps:\n- {id: a, command: ':', when_tags: [x]}", "`when_tags`"),
        ("steps:\n- {id: a, recipe: absent, recovery_on_failure: true}", "`recovery_on_failure`"),
    ],
)
def test_a_recipe_that_cannot_go_on_says_why(fleet, cook, recipe, words):
    result = fleet.run("none", cook(recipe))["a"]
    assert (result.state, result.attempts) == ("failed", 1) and words in result.reason


def test_check_reads_a_recipe_file(user, cook):
    path = cook("steps:\n- {id: a, command: ':'}\n- {id: b, recipe: absent}\n")["recipe"]
    checked = user.inspan("check", path)
    assert "valid recipe: 2 steps" in checked.stdout and "main.yaml:4: there is no recipe 'absent'" in checked.stderr
    cook("steps:\n- {id: a, command: ':'}\n- {id: b, type: agent}\n")
    assert "main.yaml:4: `steps`: the agent step 'b' has no `prompt`" in user.inspan("check", path, status=2).stderr
    assert (
        "Did you mean 'reviewed-workflow'"
        in user.inspan("check", user.job({"task": "x", "recipe": "reviewed-workflo"}), status=2).stderr
    )


def test_arithmetic_does_not_evaluate_a_value(tmp_path):
    command = "echo $(( {{n}} + 1 )); [[ {{v}} -gt 1 ]]; (( {{v}} )); true"
    assert bash(command, "RANDOM[$(touch owned)]", tmp_path) == "6\n" and not (tmp_path / "owned").exists()


def test_after_a_repair_or_a_retry_the_later_steps_run_again(fleet, repo, cook):
    steps = (
        "steps:\n- {id: write, prompt: x}\n- {id: build, command: cp src built}\n- {id: lint, command: grep -v 1 src}\n"
    )
    run = fleet.submit(repo, cook(steps, "echo $INSPAN_ATTEMPT > src") | {"verify": "grep 3 src"})
    assert "step lint" in run.wait()["a"].reason
    run.retry()
    assert repo.show(run.wait()["a"].commit, "built") == "3"


def test_a_budget_holds_between_agent_steps(fleet, cook):
    work = cook("steps:\n" + "".join(f"- {{id: s{number}, prompt: x}}\n" for number in range(4)))
    result = fleet.run(
        "none", work | {"backend": "mock", "agent": {"script": [{"say": "ok", "cost_usd": 1}]}}, budget=1
    )
    assert (result.state, result.cost_usd) == ("failed", 1)
