"""Agents that start agents: the bridge, the limits, and the real programs."""

import shlex

import pytest

import runtimes
from harness import INSPAN, agent, executable, log_of, wait_for
from inspan_worker.process.nesting import bridge

T, P = "--allow-all-tools", "--allow-all-paths"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-p U", [T, P, "-p", "U"]),
        ("--prompt U", [T, P, "-p", "U"]),
        ("--prompt=U", [T, P, "-p", "U"]),
        ("-p U --append-system-prompt A --system-prompt=S", [T, P, "-p", "A\n\nS\n\nU"]),
        ("-p U -p V", [T, P, "-p", "U\n\nV"]),
        ("--dangerously-skip-permissions -p U", [T, P, "-p", "U"]),
        ("--disallowed-tools 'Bash, Edit' -p U", [P, "-p", "Do not use these tools: Bash, Edit.\n\nU"]),
        ("--disallowed-tools Bash --allow-all-tools -p U", [P, T, "-p", "Do not use these tools: Bash.\n\nU"]),
        ("--allow-tool shell -p U", [P, "--allow-tool", "shell", "-p", "U"]),
        ("--deny-path=/x --allow-tool=write -p U", ["--deny-path=/x", "--allow-tool=write", "-p", "U"]),
        ("-p U --model m", [T, P, "--model", "m", "-p", "U"]),
        # A restriction never becomes allow-all, and Copilot's own flags count as a decision.
        ("--allowed-tools Read -p U", [P, "-p", "Use no tools but these: Read.\n\nU"]),
        (
            "--allowedTools 'Bash(git:*)' -p U",
            [P, "--allow-tool=shell(git:*)", "-p", "Use no tools but these: Bash(git:*).\n\nU"],
        ),
        ("--disallowedTools Bash Edit -p U", [P, "-p", "Do not use these tools: Bash, Edit.\n\nU"]),
        ("--allow-all -p U", ["--allow-all", "-p", "U"]),
        ("--yolo -p U", ["--yolo", "-p", "U"]),
        ("--available-tools view grep -p U", [P, "--available-tools", "view", "grep", "-p", "U"]),
        ("--excluded-tools=bash -p U", [P, "--excluded-tools=bash", "-p", "U"]),
        ("-p -- U --system-prompt S", [T, P, "-p", "U --system-prompt S"]),
        ("--print --verbose --max-turns 3 --output-format stream-json U", [T, P, "--output-format", "json", "-p", "U"]),
    ],
)
def test_the_bridge_makes_copilots_flags(given, expected):
    assert bridge.needs_bridge("copilot", shlex.split(given))
    assert bridge.for_copilot(bridge.parse(shlex.split(given))) == bridge.Translation(expected)


@pytest.mark.parametrize(
    ("family", "given"),
    [("copilot", "--version"), ("copilot", "login"), ("codex", "exec -p profile U"), ("claude", "-p U")],
)
def test_other_calls_pass_as_they_are(family, given):
    assert not bridge.needs_bridge(family, given.split())


def test_a_long_prompt_goes_to_stdin_and_codex_gets_only_its_own_flags():
    assert bridge.for_copilot(bridge.parse(["-p", "x" * 200_000])) == bridge.Translation([T, P], "x" * 200_000)
    launch = bridge.for_codex(bridge.parse([T, "--disallowed-tools", "Edit", "--model", "m", "-p", "U"]))
    assert launch.arguments == ["exec", "--skip-git-repo-check", "--sandbox=read-only", "--model", "m", "-"]


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize(("backend", "binary"), [("claude", "copilot"), ("mini", "codex"), ("copilot", "claude")])
def test_a_real_program_takes_a_claude_style_call_from_an_agents_shell(sdks, model, repo, backend, binary):
    outer, inner = f"Delegate to {binary}.", f"Nested {binary} work."
    leave = "--allowedTools=Bash" if binary == "claude" else "--dangerously-skip-permissions"
    call = f"$AMPLIHACK_AGENT_BINARY {leave} --append-system-prompt 'Be brief.' -p '{inner}' </dev/null"
    model.add(outer, [{"shell": call}, {"say": "Delegated."}])
    model.add(inner, [{"shell": "echo $AMPLIHACK_AGENT_BINARY $AMPLIHACK_SESSION_DEPTH > nested"}, {"say": "Done."}])
    run = sdks.submit(repo, {"id": "a", "task": outer, "backend": backend, "agent_binary": binary})
    result = run.wait()["a"]
    assert result.commit and repo.show(result.commit, "nested") == f"{binary} 2", log_of(run, "output")
    assert "Be brief." in next(request.text for request in model.requests if inner in request.prompt)


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize("binary", runtimes.CLIS)
def test_a_prompt_of_a_megabyte_reaches_each_family(sdks, model, binary):
    key = f"The end for {binary}."
    model.add(key, [{"say": "Read."}])
    work = {"id": "a", "task": "many words " * 91_000 + key, "backend": "cli", "agent_binary": binary}
    work["model"] = "a-model-with-room" if binary == "copilot" else None  # which refuses what its model cannot hold
    assert sdks.run("none", work)["a"].answer == "Read."


@pytest.fixture
def on_path(cluster, tmp_path):
    def on_path(name, body):
        executable(tmp_path / "bin" / name, body)
        cluster.start_worker("cli", "mock", PATH=f"{tmp_path / 'bin'}:/usr/bin:/bin")
        return cluster

    return on_path


def test_an_agent_that_calls_itself_without_end_is_stopped_at_the_depth_limit(on_path):
    cluster = on_path("my-copilot", "echo depth $AMPLIHACK_SESSION_DEPTH; my-copilot -p again 2>&1; true")
    lines = cluster.run("none", agent("my-copilot -p start", id="a", agent_binary="my-copilot"))
    output = log_of(cluster.fleet.run(lines.run), "output")[0].splitlines()
    assert output[:2] == ["depth 2", "depth 3"] and "4 agents deep, and AMPLIHACK_MAX_DEPTH is 3" in output[2]


def test_no_more_nested_agents_run_at_once_than_the_limit(on_path, tmp_path, monkeypatch):
    cluster = on_path("helper", f"echo x >> {tmp_path}/up; {wait_for(tmp_path / 'go')}")
    monkeypatch.setenv("AMPLIHACK_MAX_SESSIONS", "2")
    both_up = f"until [ $(cat {tmp_path}/up 2>/dev/null | wc -l) = 2 ]; do sleep 0.02; done"
    crowd = f"helper & helper & {both_up}; helper; touch {tmp_path}/go; wait; helper && echo room again"
    run = cluster.submit("none", agent(crowd, agent_binary="helper"))
    run.wait()
    assert "AMPLIHACK_MAX_SESSIONS" in log_of(run, "output")[0] and "room again" in log_of(run, "output")[0]


def test_a_binary_that_calls_itself_by_its_path_is_stopped_too(fleet, tmp_path):
    binary = executable(tmp_path / "agent", 'sleep 0.02; "$AMPLIHACK_AGENT_BINARY" -p again; true')
    assert "kept starting itself" in fleet.run("none", {"id": "a", "task": "x", "agent_binary": binary})["a"].reason


def test_a_run_cannot_be_started_inside_an_attempt(fleet):
    run = fleet.submit("none", agent(f"echo '[{{task: x}}]' > job.yaml; {shlex.join(INSPAN)} run job.yaml"))
    run.wait()
    assert "inside an attempt" in log_of(run, "output")[0]
