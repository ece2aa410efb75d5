"""`dir`: where setup, agents and gates start."""

import pytest

import runtimes
from harness import agent, executable, states

WHERE = "git rev-parse --show-prefix"
AGENTS = [(sdk, "") for sdk in runtimes.SDKS] + [("cli", cli) for cli in runtimes.CLIS]


@pytest.fixture(autouse=True)
def services(repo):
    repo.commit({"a/check": "test ! -e broken", "b/check": "test ! -e broken", ".gitignore": "ready\n"})


def test_setup_agent_and_each_gate_start_in_their_folders(fleet, repo):
    work = agent(f"cat ready > seen; {WHERE} >> ../top", id="w", dir="b", verify="grep b/ ready seen")
    result = fleet.run(repo, work, dir="a", verify="grep a/ ready", workspace={"setup": f"{WHERE} > ready"})["w"]
    assert (result.verified, result.gates) == (True, ["cd a && grep a/ ready", "cd b && grep b/ ready seen"])
    assert (repo.show(result.branch, "b/seen"), repo.show(result.branch, "top")) == ("b/", "b/")


def test_a_landed_gate_is_kept_with_its_folder(fleet, repo):
    first = agent("touch fine", id="first", dir="a", verify="sh check")
    second = agent("touch ../a/broken", id="second", dir="b", verify="sh check", needs="first", attempts=1)
    result = fleet.run(repo, first, second)
    assert states(result) == {"first": "done", "second": "failed"}
    assert "`sh check` in a exited with 1" in result["second"].reason


def test_the_base_is_gated_in_the_same_folder(fleet, repo):
    """At the root, where there is no such script, the base would seem to be red too."""
    result = fleet.run(repo, agent("touch broken", id="w", attempts=1), dir="a", verify="sh check")["w"]
    assert result.reason_code == "gate_red"


def test_the_folders_own_virtual_environment_comes_first(fleet, repo):
    setup = "mkdir -p .venv/bin; echo true > .venv/bin/tool; chmod +x .venv/bin/tool"
    work = agent("touch new .venv/installed", id="w")
    result = fleet.run(repo, work, dir="a", verify="tool", workspace={"setup": setup})["w"]
    assert result.verified and repo.files(result.branch) - repo.files("main") == {"a/new"}


def test_work_can_create_its_folder(fleet, repo):
    work = agent("echo true > install", id="w", task="Start the ledger service.")
    result = fleet.run(repo, work, dir="new/ledger", verify="test -e install", workspace={"setup": "sh install"})["w"]
    assert (result.verified, result.attempts) == (True, 1)


def test_no_agent_starts_in_a_folder_that_its_need_did_not_create(fleet, repo):
    result = fleet.run(repo, agent("touch x", id="first"), agent("touch y", id="second", dir="c", needs="first"))
    assert (result["second"].state, result["second"].answer) == ("failed", None)
    assert "has no folder c" in result["second"].reason


@pytest.mark.parametrize(("change", "problem"), [("rm -r a", "no folder a"), ("rm -r a; ln -s / a", "leads out")])
def test_a_gate_whose_folder_is_gone_is_not_green(fleet, repo, change, problem):
    result = fleet.run(repo, agent(f"cd ..; {change}", id="w", dir="a", verify="true", attempts=1))["w"]
    assert result.state == "failed" and problem in result.reason


def test_a_recipes_steps_start_in_the_folder(fleet, repo, tmp_path):
    (tmp_path / "recipe.yaml").write_text(
        "name: where\nsteps:\n"
        f"  - {{id: shell, command: '{WHERE} > shell; touch {{{{repo_path}}}}/top'}}\n"
        "  - {id: here, prompt: here}\n"
        "  - {id: beside, prompt: beside, working_dir: ../b}\n"
    )
    binary = executable(tmp_path / "agent", "touch agent")
    work = {"id": "w", "task": "x", "agent_binary": binary, "recipe": str(tmp_path / "recipe.yaml"), "dir": "a"}
    result = fleet.run(repo, work)["w"]
    assert repo.files(result.branch) - repo.files("main") == {"a/shell", "top", "a/agent", "b/agent"}


def test_verify_typed_in_a_subfolder_runs_there(fleet, user, repo):
    repo.commit({"check": "true"})
    user.repo = repo.path / "a"
    job = user.job(agent("touch broken", attempts=1))
    result = user.json("run", job, "--verify", "sh check", status=1, INSPAN_URL=fleet.url)
    assert "`sh check` in a exited with 1" in result["workstreams"][0]["reason"]


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize(
    ("backend", "binary"), [("claude", ""), ("cli", "claude"), ("copilot", ""), ("cli", "copilot"), ("mini", "")]
)
def test_an_agents_file_tool_reaches_above_its_folder(sdks, model, repo, backend, binary):
    key = f"Write above as {backend} {binary}."
    tool, arguments = {
        "claude": ("Write", {"file_path": "../above", "content": "text"}),
        "copilot": ("create", {"path": "../above", "file_text": "text"}),
        "mini": ("edit", {"path": "../above", "new": "text"}),
    }[binary or backend]
    model.add(key, [{"tool": tool, "arguments": arguments}, {"say": "Done."}])
    run = sdks.submit(repo, {"id": "w", "task": key, "backend": backend, "agent_binary": binary}, dir="a")
    assert run.wait()["w"].state == "done", [it.text for it in run.events(follow=False)]
    assert repo.show(run.status()["w"].branch, "above") == "text"


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize(("backend", "binary"), AGENTS)
def test_every_agent_is_told_its_folder_and_can_change_the_rest(sdks, model, repo, backend, binary):
    key = f"Work in a folder as {backend} {binary}."
    model.add(key, [{"shell": f"{WHERE} > ../b/seen; cat ../README.md >> ../b/seen"}, {"say": "Done."}])
    work = {"id": "w", "task": key, "backend": backend, "agent_binary": binary}
    result = sdks.run(repo, work, dir="a", verify="test -s ../b/seen")["w"]
    assert result.verified and repo.show(result.branch, "b/seen") == "a/\nA project."
    assert "You start in a, a folder" in next(str(request.body) for request in model.requests if key in request.prompt)
