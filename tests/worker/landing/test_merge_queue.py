"""Batches, red batches, conflicts, and work across branches and repositories."""

import re
import sys

from harness import Repo, agent, executable, states, wait_for, wait_for_state
from waiting import wait_until


def line_up(fleet, repo, tmp_path, names, check="true"):
    """Have the gate of `first` wait for the file `go`, until all the others are behind it. It logs what it gates."""
    gate = f"if [ -e first ]; then git rev-parse HEAD >> {tmp_path}/gated; {wait_for(tmp_path / 'go')}; {check}; fi"
    others = [agent(f"{wait_for(tmp_path / 'gated')}; touch {name}", id=name, attempts=1) for name in names]
    run = fleet.submit(repo, agent("touch first", id="first"), *others, verify=gate, gate_slots=1)
    wait_until(lambda: set(states(run.status()).values()) == {"landing"})
    return run


def gated(tmp_path):
    return (tmp_path / "gated").read_text().split()


def test_each_workstream_is_one_commit_by_the_submitter(fleet, repo):
    commits = "touch a; git add a; git commit -qm wip; touch b; git add b; git commit -qm 'WIP 2'; touch c"
    work = agent(
        commits, id="keys", issue=12, task="# Add idempotency keys\nDetails.", say="Added \x1b[31mthree files."
    )
    result = fleet.run(repo, work, branch="night/payments")
    assert repo.git("log", "--format=%an <%ae>%n%B", "main..night/payments").splitlines() == [
        "Test User <user@example.com>",
        "Add idempotency keys",
        "",
        "Added [31mthree files.",
        "",
        "Refs: #12",
        f"Inspan-Run: {result.run}",
        "Inspan-Workstream: keys",
        "Inspan-Backend: mock",
    ]
    assert repo.files("night/payments") >= {"a", "b", "c"}


def test_all_that_waits_lands_behind_one_gate(fleet, repo, tmp_path):
    run = line_up(fleet, repo, tmp_path, [f"w{number}" for number in range(12)])
    (tmp_path / "go").touch()
    result = run.wait()
    assert result.state == "done" and len(repo.subjects(f"main..inspan/{run.id}")) == 13
    assert gated(tmp_path) == [result["first"].commit, repo.git("rev-parse", f"inspan/{run.id}")]
    assert {it.verified_commit for it in result.workstreams} == set(gated(tmp_path))


def test_with_one_gate_slot_a_red_batch_is_halved_and_only_the_culprit_stays_out(fleet, repo, tmp_path):
    names = [*(f"w{number}" for number in range(15)), "bad"]
    run = line_up(fleet, repo, tmp_path, names, check="test ! -e bad")
    (tmp_path / "go").touch()
    result = run.wait()
    assert [it.id for it in result.workstreams if it.state != "done"] == ["bad"]
    assert repo.files(f"inspan/{run.id}") >= set(names[:-1]) and "bad" not in repo.files(f"inspan/{run.id}")
    # The first and the batch; both halves, four times; the culprit again and as it was written; and the rest.
    assert len(gated(tmp_path)) <= 2 + 2 * 4 + 2 + 1
    assert all("bad" not in repo.files(it.verified_commit) for it in result.workstreams if it.verified)


def test_nothing_lands_after_its_cancel(fleet, repo, tmp_path):
    run = line_up(fleet, repo, tmp_path, ["second"])
    run.cancel("first")
    (tmp_path / "go").touch()
    assert states(run.wait()) == {"first": "cancelled", "second": "done"}
    assert "first" not in repo.files(f"inspan/{run.id}") and b"first" in run.diff("first")


def test_a_worker_that_is_killed_in_a_trial_loses_nothing_and_lands_nothing_twice(cluster, repo, tmp_path):
    doomed = cluster.start_worker("mock", INSPAN_LEASE="3")
    run = line_up(cluster, repo, tmp_path, ["second", "third"])
    doomed.kill()
    cluster.start_worker("mock", INSPAN_LEASE="3")
    (tmp_path / "go").touch()
    result = run.wait()
    assert [(it.state, it.attempts) for it in result.workstreams] == [("done", 1)] * 3
    assert set(repo.git("rev-list", f"main..inspan/{run.id}").split()) == {it.commit for it in result.workstreams}


def test_a_rename_and_a_new_call_of_the_old_name_go_back_to_the_later_agent(fleet, repo, tmp_path):
    repo.commit({"lib.py": "def old(): pass\n"})
    mend = 'case "$2" in *"has no attribute \'old\'"*) name=new;; *) name=old; ' + wait_for(tmp_path / "go") + ";; esac"
    caller = executable(tmp_path / "caller", f'{mend}\necho "import lib; lib.$name()" > use.py')
    run = fleet.submit(
        repo,
        {"id": "b", "task": "Call it.", "agent_binary": caller, "attempts": 1},
        agent(wait_for(tmp_path / "began"), "echo 'def new(): pass' > lib.py", id="a"),
        verify=f"for file in *.py; do {sys.executable} $file; done",
    )
    wait_until(lambda: run.status()["b"].state == "running")
    (tmp_path / "began").touch()
    wait_for_state(run, "a", "done")
    (tmp_path / "go").touch()
    result = run.wait()
    assert (result.state, result["b"].attempts) == ("done", 2)
    assert repo.show(result["b"].commit, "use.py") == "import lib; lib.new()"


def test_without_a_job_gate_later_work_must_keep_earlier_gates_green(fleet, repo):
    result = fleet.run(
        repo, agent("touch a", id="a", verify="test -e a"), agent("rm -f a", id="b", needs="a", attempts=1)
    )
    assert states(result) == {"a": "done", "b": "failed"} and "test -e a" in result["b"].reason


def test_ten_workstreams_edit_one_line_and_all_land(fleet, repo, tmp_path):
    repo.commit({"list": "start\n"})
    everyone = (
        f"touch {tmp_path}/up-$INSPAN_WORKSTREAM; while [ $(ls {tmp_path} | grep -c up-) -lt 10 ]; do sleep 0.05; done"
    )
    edit = 'echo "$(git show HEAD:list) $INSPAN_WORKSTREAM" > list'
    run = fleet.submit(repo, agent(everyone, edit, id="w{each}", each=list(range(10)), attempts=1))
    result = run.wait()
    assert sorted(repo.show(f"inspan/{run.id}", "list").split()) == ["start", *(f"w{n}" for n in range(10))]
    assert sorted(it.attempts for it in result.workstreams) == [1] + [2] * 9


def test_conflict_markers_never_land_and_the_work_is_kept(fleet, repo, tmp_path):
    stubborn = f'printf %s "$2" > {tmp_path}/prompt-$INSPAN_ATTEMPT; [ $INSPAN_ATTEMPT != 1 ] || echo mine > README.md'
    binary = executable(tmp_path / "agent", f"{stubborn}; {wait_for(tmp_path / 'go')}")
    first = agent(wait_for(tmp_path / "prompt-1"), "echo theirs > README.md", id="a")
    run = fleet.submit(repo, first, {"id": "b", "task": "x", "agent_binary": binary, "attempts": 2})
    wait_for_state(run, "a", "done")
    (tmp_path / "go").touch()
    result = run.wait()
    assert (result["b"].state, result["b"].reason) == ("failed", "it leaves conflict markers in README.md")
    assert "merge conflict: README.md" in (tmp_path / "prompt-2").read_text()
    assert repo.show(result["a"].branch, "README.md") == "theirs" and b"+mine" in run.diff("b")


def test_a_need_on_another_branch_is_merged_into_the_dependants(fleet, repo):
    run = fleet.submit(
        repo,
        agent("touch a", id="a", branch="one"),
        agent("touch b", id="b", branch="two"),
        agent(id="think", needs="b", expect="answer", branch="three"),
        agent("test -e a -a -e b && touch c", id="c", needs=["a", "think"], branch="three"),
    )
    result = run.wait()
    assert repo.files("three") >= {"a", "b", "c"} and "b" not in repo.files("one")
    assert set(repo.git("rev-list", "main..three").split()) == {result[name].commit for name in "abc"}
    assert b"b/c" in run.diff("c") and b"b/a" not in run.diff("c")


def test_needs_that_conflict_are_the_dependants_to_resolve(fleet, repo):
    sides = [agent(f"echo {name} > README.md", id=name, branch=name) for name in ("left", "right")]
    resolver = agent("grep '^<<<<<<<' README.md && echo both > README.md", id="join", needs="*", branch="join")
    assert fleet.run(repo, *sides, resolver).state == "done"
    assert repo.show("join", "README.md") == "both" and "<<<<<<<" not in repo.git("log", "-p", "join")


def test_one_task_runs_over_many_repositories_and_each_has_its_own_result(fleet, repo, tmp_path):
    repos = [Repo(tmp_path / name, {"name": name}) for name in ("billing", "checkout", "legacy")]
    result = fleet.run(
        repo,
        agent("echo 2 > version", id="lib", say="Version 2 is out."),
        agent("touch bumped", id="bump", each=[str(it.path) for it in repos], repo="{each}", needs="lib", attempts=1),
        {"id": "report", "task": "Sum up.", "backend": "mock", "repo": "none", "needs": ["lib", "bump-b*"]},
        branch="chore/bump",
        verify="! grep -sq legacy name",
    )
    assert [it.state for it in result.workstreams] == ["done", "done", "done", "failed", "done"]
    assert [it.branches() for it in repos] == [{"main", "chore/bump"}] * 2 + [{"main"}]
    assert repos[0].files("chore/bump") == {"name", "bumped"} and result["bump-billing"].verified
    assert "Version 2 is out." in result["report"].answer


def test_half_a_resolution_never_lands_however_often_it_is_offered(fleet, repo):
    sides = [agent(f"echo {name} > README.md", id=name, branch=name) for name in ("left", "right")]
    sloppy = agent("sed -i.log '/^[<>]/d' README.md", id="join", needs="*", branch="join")
    result = fleet.run(repo, *sides, sloppy)["join"]
    assert (result.state, result.attempts) == ("failed", 3) and "conflict markers in README.md" in result.reason


def test_a_landing_says_what_it_waits_for_and_a_cancel_frees_it(fleet, repo, tmp_path):
    hang = f"[ ! -e hang ] || {{ touch {tmp_path}/hung; sleep 600; }}"
    later = agent(f"{wait_for(tmp_path / 'hung')}; touch b", id="b")
    run = fleet.submit(repo, agent("touch hang", id="a"), later, verify=hang, gate_slots=1)
    assert "it waits in the merge queue" in wait_for_state(run, "b", "landing").reason
    assert re.fullmatch(r"it waits for its gate in trial \d: `.*hang.*` runs on \S+", run.status()["a"].reason)
    run.cancel("a")
    assert run.wait()["b"].verified
