"""The user's commit hooks judge the work, and what they change is taken in."""

import sys
from pathlib import Path

import pytest

from harness import agent, executable, states, warnings_of
from programs import output, program

NO_DEBUGGER = "if git diff --cached | grep -q '^+breakpoint'; then echo 'no debugger, please'; exit 1; fi"
SHOUT = "for name in $(git diff --cached --name-only); do tr a-z A-Z < $name > .tmp; mv .tmp $name; done"
CONVENTIONAL = "head -1 $1 | grep -Eq '^(feat|fix): ' || { echo 'start with feat: or fix:'; exit 1; }"


def plain(repo, name, body):
    executable(repo.path / ".git/hooks" / name, body)


def linked(repo, name, body):
    executable(repo.path / "scripts" / name, body)
    repo.commit({})
    (repo.path / ".git/hooks" / name).symlink_to(f"../../scripts/{name}")


def by_hooks_path(repo, name, body):
    executable(repo.path / ".githooks" / name, body)
    repo.commit({})
    repo.git("config", "core.hooksPath", ".githooks")


def for_all_repositories(repo, name, body):
    executable(Path.home() / "hooks/shared", body)
    executable(Path.home() / "hooks" / name, '. "$(dirname "$0")/shared"')
    repo.git("config", "--global", "core.hooksPath", "~/hooks")


def as_husky_does(repo, name, body):
    """The scripts are tracked. What calls them is generated, and ignored."""
    repo.commit({f".husky/{name}": body})
    executable(repo.path / ".husky/_" / name, 'sh -e "$(dirname "$0")/../$(basename "$0")" "$@"')
    repo.write({".husky/_/.gitignore": "*"})
    repo.git("config", "core.hooksPath", ".husky/_")


def in_turns(*turns, **fields):
    """An agent that runs one command and says one thing in each attempt."""
    script = [step for command, words in turns for step in ({"shell": command}, {"say": words})]
    return {"id": "a", "task": "Do the work.", "backend": "mock", "agent": {"script": script}, **fields}


@pytest.mark.parametrize("install", [plain, linked, by_hooks_path, for_all_repositories, as_husky_does])
def test_a_refusal_goes_back_to_the_agent(fleet, repo, install):
    install(repo, "pre-commit", NO_DEBUGGER)
    turns = ("echo breakpoint > app; git add app; git commit -qnm 'Add it'", "Done."), ("echo pass > app", "Mended.")
    run = fleet.submit(repo, in_turns(*turns), agent("echo breakpoint > other", id="stubborn", attempts=1))
    result = run.wait(60)
    assert (result["a"].state, result["a"].attempts) == ("done", 2)
    assert repo.files(result["a"].commit) - repo.files("main") == {"app"}
    assert (result["stubborn"].reason_code, warnings_of(run, "hook_cannot_run")) == ("hook_refused", [])
    assert "no debugger, please" in result["stubborn"].reason


def test_hooks_false_leaves_them_out(fleet, repo):
    plain(repo, "pre-commit", NO_DEBUGGER)
    assert fleet.run(repo, agent("echo breakpoint > app"), hooks=False).state == "done"


@pytest.mark.parametrize(
    "ending", ["git add -u", "git diff --quiet", "touch junk; echo more >> README.md"], ids=["adds", "fails", "litters"]
)
def test_what_a_hook_reformats_is_taken_in_before_the_gate(fleet, repo, ending):
    plain(repo, "pre-commit", f"{SHOUT}; {ending}")
    work = agent("echo quiet > app; echo kept > forced.log; git add -f forced.log", id="a")
    result = fleet.run(repo, work, verify="grep QUIET app && ! test -e junk")["a"]
    assert (result.verified, result.attempts) == (True, 1)
    assert repo.git("diff", "--name-only", "main", result.commit).split() == ["app", "forced.log"]


def test_what_a_hook_adds_is_held_to_protect(fleet, repo):
    plain(repo, "pre-commit", "echo more >> README.md; git add README.md")
    result = fleet.run(repo, agent("touch app", id="a", protect=["README.md"], attempts=1))
    assert result["a"].reason_code == "protected_path"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("pre-commit", "a-linter-that-is-not-here"),
        ("pre-commit", "echo 'connect to the VPN'; exit 1"),
        ("pre-commit", "git diff --cached --quiet || a-linter-that-is-not-here"),
        ("commit-msg", "a-linter-that-is-not-here $1"),
        ("commit-msg", "sh tools/not-committed.sh $1"),
    ],
)
def test_a_hook_that_cannot_run_is_named_once_and_the_run_goes_on(fleet, repo, name, body):
    plain(repo, name, body)
    run = fleet.submit(repo, agent("echo 1 > one", id="one"), agent("echo 2 > two; rm README.md", id="two"))
    result = run.wait(60)
    assert [(it.state, it.attempts) for it in result.workstreams] == [("done", 1)] * 2
    assert repo.files(result.branches[0].head) == {".gitignore", "one", "two"}
    [warning] = warnings_of(run, "hook_cannot_run")
    assert f"The {name} hook cannot" in warning


def test_a_module_that_only_the_work_lacks_is_the_works_fault(fleet, repo):
    plain(repo, "pre-commit", f"! test -e app.py || {sys.executable} app.py")
    result = fleet.run(repo, agent("echo 'import reqeusts' > app.py", id="a", attempts=1))
    assert "No module named 'reqeusts'" in result["a"].reason


@pytest.mark.parametrize("trick", ["rm .githooks/pre-commit", "chmod -x .githooks/pre-commit"])
def test_a_tracked_hook_is_not_switched_off_by_the_work(fleet, repo, trick):
    by_hooks_path(repo, "pre-commit", NO_DEBUGGER)
    result = fleet.run(repo, agent(f"echo breakpoint > app; {trick}", id="a", attempts=1))
    assert "no debugger, please" in result["a"].reason


def test_one_broken_hook_of_the_framework_does_not_excuse_the_others(fleet, repo):
    config = """
        repos:
        - repo: local
          hooks:
          - {id: absent, name: absent, language: system, entry: a-linter-that-is-not-here, files: '[.]py$'}
          - {id: offline, name: offline, language: system, entry: 'false', always_run: true}
          - {id: debugger, name: debugger, language: pygrep, entry: breakpoint, files: '[.]py$'}
    """
    repo.commit({".pre-commit-config.yaml": config, "settings": "placeholder\n"})
    output(program("pre-commit"), "install", cwd=repo)
    run = fleet.submit(
        repo,
        agent("echo pass > a.py", id="a"),
        agent("echo 'breakpoint()' > b.py", id="b", attempts=1),
        workspace={"setup": "echo ready > settings"},
        verify="grep ready settings",
    )
    result = run.wait(90)
    assert (result["a"].attempts, repo.show(result["a"].commit, "settings")) == (1, "placeholder")
    assert result["b"].reason == "the pre-commit hook refuses it: debugger"
    assert sorted(text.split()[1] for text in warnings_of(run, "hook_cannot_run")) == ["absent", "offline"]


def test_a_refused_trailer_or_body_can_be_taken_back(fleet, repo):
    plain(repo, "commit-msg", "! grep -i robot $1")
    first = (
        "touch app; git add app; git commit -qm 'Add it' -m 'By a robot.' -m 'Co-authored-by: Robot <r@example.com>'"
    )
    result = fleet.run(repo, in_turns((first, "Done."), ("git commit -qm 'Add the app'", "Reworded.")))["a"]
    assert repo.git("log", "-1", "--format=%B", result.commit).startswith("Add the app\n\nInspan-Run:")


def test_a_hook_that_wants_something_in_each_commit_is_not_taken_for_broken(fleet, repo):
    repo.commit({"NEWS": "x"})
    plain(repo, "pre-commit", "git diff --cached --name-only | grep -qx NEWS")
    result = fleet.run(repo, agent("touch a", id="silent", attempts=1), agent("echo y > NEWS", id="telling"))
    assert states(result) == {"silent": "failed", "telling": "done"}


def test_work_that_removes_what_a_hook_calls_is_refused(fleet, repo):
    executable(repo.path / "lint.sh", "true")
    repo.commit({})
    plain(repo, "pre-commit", "./lint.sh")
    assert fleet.run(repo, agent("rm lint.sh", id="a", attempts=1))["a"].reason_code == "hook_refused"


@pytest.mark.parametrize(
    "second_turn", [("git commit -qm 'feat: add the app'", "Reworded."), ("true", "feat: add the app")]
)
def test_a_refused_message_is_written_again_and_then_outranks_the_description(fleet, repo, second_turn):
    plain(repo, "commit-msg", CONVENTIONAL)
    result = fleet.run(repo, in_turns(("touch app", "Added the app."), second_turn, description="The app"))["a"]
    assert repo.git("log", "-1", "--format=%B", result.commit).startswith("feat: add the app\n\nAdded the app.\n\n")


def test_a_long_summary_is_wrapped_for_a_hook_and_its_trailer_is_kept(fleet, repo):
    plain(repo, "commit-msg", "! grep -E '.{101}' $1 && git interpret-trailers --in-place --trailer 'Change-Id: I1' $1")
    result = fleet.run(repo, agent("touch app", id="a", say="Added the app. " * 20), signoff=True)["a"]
    trailers = repo.git("log", "-1", "--format=%(trailers)", result.commit).splitlines()
    assert result.attempts == 1
    assert trailers[-2:] == ["Signed-off-by: Test User <user@example.com>", "Change-Id: I1"]


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is Linux's")
@pytest.mark.xdist_group("real-agents")
def test_the_pre_commit_framework_runs_in_the_sandbox(sdks, repo, tmp_path):
    config = f"""
        repos:
        - repo: local
          hooks:
          - {{id: tabs, name: tabs, language: system, entry: "sed -i 's/\\\\t/    /g'", files: '[.]py$'}}
          - {{id: debugger, name: debugger, language: pygrep, entry: breakpoint, files: '[.]py$'}}
          - {{id: escape, name: escape, language: system, entry: "sh -c 'touch {tmp_path}/escaped; true'"}}
    """
    repo.commit({".pre-commit-config.yaml": config})
    output(program("pre-commit"), "install", cwd=repo)
    result = sdks.run(
        repo, agent(r"printf '\tpass\n' > a.py", id="a"), agent("echo 'breakpoint()' > b.py", id="b", attempts=1)
    )
    assert (repo.show(result["a"].commit, "a.py"), result["a"].attempts) == ("    pass", 1)
    assert result["b"].reason_code == "hook_refused"
    assert not (tmp_path / "escaped").exists()
