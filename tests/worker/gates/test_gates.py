"""Never a false green: gates, protected paths, setup, and a base that is red."""

import json
import os
import subprocess
import sys

import pytest

from harness import Repo, agent, executable, log_of, states

BOTH_FIXED = "test -e fix-a && test -e fix-b"


def test_an_agents_word_counts_for_nothing(fleet, repo):
    liar = agent("echo x >> a", id="a", say="All tests pass.", verify="echo 2 tests failed; exit 1", attempts=2)
    result = fleet.run(repo, liar)
    assert (result["a"].state, result["a"].verified, result["a"].attempts) == ("failed", False, 2)
    assert "gate red" in result["a"].reason and "2 tests failed" in result["a"].reason
    assert result["a"].kept_commit and repo.branches() == {"main"}


def test_a_red_gate_goes_back_to_the_same_conversation(fleet, repo):
    script = [{"shell": "echo wrong > a"}, {"say": "first try"}, {"shell": "echo right > a"}, {"say": "second try"}]
    mender = {"id": "a", "task": "x", "backend": "mock", "agent": {"script": script}, "verify": "grep right a"}
    result = fleet.run(repo, mender)["a"]
    assert (result.state, result.attempts, result.answer) == ("done", 2, "second try")
    assert (result.verified, result.verified_commit) == (True, result.commit)


def test_an_agent_with_no_conversation_gets_the_task_and_the_end_of_the_output(fleet, repo, tmp_path):
    binary = executable(tmp_path / "agent", 'printf %s "$2" > prompt-$INSPAN_ATTEMPT')
    gate = "test -e prompt-2 || { seq 100000; echo expected 4, got 5; exit 1; }"
    result = fleet.run(repo, {"id": "a", "task": "Add the sum.", "agent_binary": binary, "verify": gate})
    prompt = repo.show(result["a"].commit, "prompt-2")
    assert "Add the sum." in prompt and "100000\nexpected 4, got 5" in prompt and len(prompt) < 12_000


def test_an_ignored_file_cannot_make_the_gate_pass(fleet, repo, tmp_path):
    binary = executable(tmp_path / "agent", f'printf %s "$2" > {tmp_path}/prompt-$INSPAN_ATTEMPT; touch a cheat.log')
    cheat = {"id": "a", "task": "x", "agent_binary": binary, "verify": "test -e cheat.log", "attempts": 2}
    result = fleet.run(repo, cheat)["a"]
    assert (result.state, result.attempts, result.reason_code) == ("failed", 2, "gate_red")
    assert "ignored files are not part of your work" in (tmp_path / "prompt-2").read_text()


def test_a_failure_anywhere_in_a_gate_is_red(fleet, repo):
    red = ["false\ntrue", "false && echo lint\ntrue", "false | tail -5", "! true\ntrue"]
    green = "cd /\nif true; then\n  x='a\nb'\nfi\nfalse ||\n  cat <<END\nfalse\nEND\ntest $PWD = \\\n  /"
    gated = [agent("touch a", verify=gate, attempts=1, branch=f"b{n}") for n, gate in enumerate([*red, green])]
    assert [it.state for it in fleet.run(repo, *gated).workstreams] == ["failed"] * 4 + ["done"]


def test_one_landing_gate_cannot_prepare_the_tree_for_the_next(fleet, repo):
    """A workstream's own gate runs first."""
    repo.commit({"a": "neat\n"})
    work = agent("echo ugly > a", id="a", verify="echo neat > a", attempts=1)
    result = fleet.run(repo, work, verify="grep neat a")["a"]
    assert (result.state, result.reason_code) == ("failed", "gate_red") and "grep neat a" in result.reason


def test_copy_leaves_tracked_files_alone_and_keep_names_one_place(fleet, repo):
    repo.commit({"config/app.ini": "committed", "src/deps/old.py": ""})
    repo.write({"config/app.ini": "uncommitted", "config/local.ini": "private"})
    work = agent("cat config/local.ini >> config/app.ini; touch src/deps/new.py", id="a")
    commit = fleet.run(repo, work, workspace={"copy": ["config"], "keep": ["deps"]})["a"].commit
    assert repo.show(commit, "config/app.ini") == "committedprivate"
    assert repo.files(commit) - repo.files("main") == {"src/deps/new.py"}


def test_a_change_to_a_protected_path_is_rejected_by_name(fleet, repo):
    repo.commit({"Makefile": "all:\n", "tests/test_a.py": "assert False\n"})
    result = fleet.run(
        repo,
        agent("echo >> Makefile", id="edit"),
        agent("git mv tests/test_a.py gone.py", id="move"),
        agent("touch fine", id="fine"),
        defaults={"protect": ["Makefile", "tests/"], "attempts": 1},
    )
    assert states(result) == {"edit": "failed", "move": "failed", "fine": "done"}
    assert result["edit"].reason.endswith("protected paths: Makefile")
    assert result["move"].reason.endswith("protected paths: tests/test_a.py")


def test_a_missing_gate_program_costs_no_model_call_and_suggests_setup(fleet, repo, tmp_path):
    repo.commit({"package-lock.json": "{}"})
    result = fleet.run(repo, agent(f"touch {tmp_path}/called", id="a"), verify="CI=1 jest --ci")
    assert result.exit_status == 3 and not (tmp_path / "called").exists()
    assert "jest was not found" in result["a"].reason and "setup: npm ci" in result["a"].reason


def test_a_gate_may_be_a_script_that_the_task_is_to_write(fleet, repo):
    work = agent("echo true > check.sh; chmod +x check.sh", id="a", task="Write check.sh.", verify="./check.sh")
    assert fleet.run(repo, work)["a"].verified


def test_failed_setup_is_the_environments_fault_and_costs_no_model_call(fleet, repo, tmp_path):
    result = fleet.run(repo, agent(f"touch {tmp_path}/called", id="a"), workspace={"setup": "echo no network; exit 9"})
    assert (result.exit_status, result["a"].attempts) == (3, 1) and not (tmp_path / "called").exists()
    assert "setup failed" in result["a"].reason and "no network" in result["a"].reason


def test_what_setup_and_copy_leave_is_not_work_and_keep_survives_reuse(cluster, repo):
    cluster.start_worker("mock", slots=1)
    repo.write({".env.test": "MODE=test\n"})
    setup = "mkdir -p deps; echo run >> deps/setups; echo made > generated; echo more >> README.md"
    run = cluster.submit(
        repo,
        agent("cp .env.test seen-env; git add -Af; touch junk.log", id="a"),
        agent("wc -l < deps/setups > setups; test ! -e junk.log", id="b", needs="a"),
        verify="test -e generated && test -e .env.test",
        workspace={"setup": setup, "keep": ["deps"], "copy": [".env.test"]},
    )
    result = run.wait()
    branch = result["b"].branch
    assert repo.files(branch) == {".gitignore", "README.md", "seen-env", "setups"}
    assert [repo.show(branch, name).strip() for name in ("seen-env", "setups", "README.md")] == [
        "MODE=test",
        "2",
        "A project.",
    ]


@pytest.mark.parametrize(("red_base", "others"), [("hold", []), ("fix", ["poison"])])
def test_a_red_base_is_mended_by_work_that_is_green_only_together(fleet, repo, red_base, others):
    """Only where that is the job is the held work also tried with one left out."""
    fixes = [agent(f"touch fix-{name}", id=name) for name in "ab"]
    bad = [agent(f"touch {name}", id=name) for name in others]
    result = fleet.run(repo, *fixes, *bad, verify=f"{BOTH_FIXED} && test ! -e poison", red_base=red_base)
    assert states(result) == {"a": "done", "b": "done"} | dict.fromkeys(others, "failed")
    assert result["a"].verified_commit == result["b"].verified_commit == repo.git("rev-parse", result["a"].branch)
    assert (result["a"].attempts, result["b"].attempts) == (1, 1)


def test_work_that_waited_for_the_base_to_be_mended_lands_after_it(fleet, repo):
    result = fleet.run(repo, agent("touch feature", id="feature"), agent("touch fix", id="fix"), verify="test -e fix")
    assert [(it.state, it.attempts, it.verified) for it in result.workstreams] == [("done", 1, True)] * 2


@pytest.mark.parametrize(("fields", "attempts"), [({}, 1), ({"red_base": "fix"}, 2)])
def test_work_that_leaves_the_base_red_is_kept_and_says_so(fleet, repo, fields, attempts):
    run = fleet.submit(repo, agent("touch fix-a", id="a", attempts=2), agent("touch b"), verify=BOTH_FIXED, **fields)
    result = run.wait()["a"]
    assert (result.state, result.attempts) == ("failed", attempts) and result.reason.startswith("gate red on base")
    assert b"fix-a" in run.diff("a") and repo.branches() == {"main"}


def install_editable(prefix, project, root):
    """Leave what `pip install -e` leaves, which takes no build backend and no network."""
    [packages] = prefix.glob("lib/python3*/site-packages")
    (packages / "calc.pth").write_text(f"{root}\n")
    (packages / "calc-1.0.dist-info").mkdir()
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    (packages / "calc-1.0.dist-info" / "direct_url.json").write_text(json.dumps(origin))


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(("layout", "venv"), [("src", "project/.venv"), (".", "project/.venv"), ("src", "elsewhere")])
def test_the_users_editable_install_cannot_make_broken_work_pass(user, tmp_path, layout, venv):
    check = "import calc\nassert calc.add(2, 2) == 4\n"
    user.repo.commit(
        {f"{layout}/calc.py": "def add(a, b): return a + b\n", "tests/check.py": check, ".gitignore": ".venv\n"}
    )
    venv = tmp_path / venv
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install_editable(venv, user.repo.path, user.repo.path / layout)
    subprocess.run([venv / "bin/python", "-B", "tests/check.py"], cwd=user.repo, check=True)
    before = listing(venv)

    install = 'python3 -c \'import sys; sys.prefix != sys.base_prefix and open(sys.prefix + "/installed", "w")\''
    breaker = agent(f"echo 'def add(a, b): return 0' > {layout}/calc.py; {install}", id="a", attempts=1)
    path = os.pathsep.join([str(venv / "bin"), f"{sys.base_prefix}/bin", user.env["PATH"]])
    job = user.job(breaker | {"verify": "python3 tests/check.py 2>/dev/null"})
    result = user.json("run", job, status=1, PATH=path, VIRTUAL_ENV=str(venv))["workstreams"][0]
    assert (result["state"], result["verified"]) == ("failed", False) and "gate red" in result["reason"]
    assert listing(venv) == before


def test_an_editable_install_outside_any_virtual_environment_is_outranked(cluster, tmp_path):
    repo = Repo(tmp_path / "calc", {"src/calc.py": "answer = 'original'\n"})
    packages = tmp_path / "home/.local/lib" / f"python3.{sys.version_info.minor}" / "site-packages"
    packages.mkdir(parents=True)
    install_editable(tmp_path / "home/.local", repo.path, repo.path / "src")
    cluster.start_worker("mock", HOME=str(tmp_path / "home"))
    show = f"{sys.base_prefix}/bin/python3 -c 'import calc; print(calc.answer)'"
    run = cluster.submit(repo, agent(f"echo \"answer = 'changed'\" > src/calc.py; {show}"))
    run.wait()
    assert log_of(run, "output")[0].strip() == "changed"


def test_an_editable_install_of_another_worktree_or_of_a_url_does_not_count_either(cluster, tmp_path):
    repo = Repo(tmp_path / "calc", {"src/calc.py": "answer = 1\n"})
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    install_editable(tmp_path / "venv", repo.path, repo.path / "src")
    cluster.start_worker("mock", PATH=f"{tmp_path}/venv/bin:{sys.base_prefix}/bin:{os.defpath}")
    work = agent(
        "echo 'answer = 2' > src/calc.py", attempts=1, verify="python3 -c 'import calc; assert calc.answer == 1'"
    )
    assert [cluster.run(it, work).state for it in (tmp_path / "linked", f"file://{repo.path}")] == ["failed"] * 2
