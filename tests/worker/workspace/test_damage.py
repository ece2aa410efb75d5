"""A damaged cache or workspace is made again. It costs no attempt and no work."""

import shlex
import shutil

import pytest

import damage
from harness import Repo, agent, wait_for
from waiting import wait_until

EVERY_KIND = damage.TO_CACHE | damage.TO_WORKSPACES
READS_HISTORY = "git log -p > /dev/null"


@pytest.fixture
def repo(tmp_path):
    """It has enough objects to travel as a pack."""
    repo = Repo(tmp_path / "project", {f"old/{number}": f"{number}\n" for number in range(110)})
    repo.git("rm", "-rq", "old")
    repo.commit({"README.md": "A project.\n"})
    return repo


def in_cache_folder(command):
    return f"cd ../.. && sh -c {shlex.quote(command)}; true"


def test_a_run_succeeds_after_each_kind_of_damage(cluster, repo):
    worker = cluster.start_worker("mock")
    for number, (kind, command) in enumerate({"none": "", **EVERY_KIND, **damage.TO_ALL}.items()):
        if command:
            damage.inflict(command, worker.home)
        repo.commit({"README.md": f"Version {number}.\n"})
        work = agent(f"echo {number} > new", id="a", attempts=1, verify=READS_HISTORY)
        result = cluster.run(repo, work, branch=f"out-{number}")["a"]
        assert (kind, result.reason, result.verified, result.attempts) == (kind, None, True, 1)
        assert repo.files(result.commit) == {"README.md", "new"}


def test_damage_under_a_working_agent_loses_none_of_its_files(cluster, repo):
    cluster.start_worker("mock", slots=1)
    (repo.path / ".git/info/exclude").write_text("private\n")
    work = [
        agent(f"echo {number} > new-{number}; touch private", in_cache_folder(command), id=f"w{number}", attempts=1)
        for number, command in enumerate(EVERY_KIND.values())
    ]
    result = cluster.run(repo, *work, branch="out")
    assert {(it.state, it.reason, it.attempts) for it in result.workstreams} == {("done", None, 1)}
    assert repo.files("out") == {"README.md", *(f"new-{number}" for number in range(len(work)))}


def test_a_resumed_attempt_keeps_its_earlier_work_and_its_stash_when_the_cache_goes(cluster, repo, tmp_path):
    cluster.start_worker("mock")
    first = "echo one > one; echo stashed > README.md; git stash -q"
    second = f"echo two > two; ({in_cache_folder('rm -rf cache.git')})"
    run = cluster.submit(
        repo, agent(f"if [ $INSPAN_ATTEMPT = 1 ]; then {first}; else {second}; fi", id="a", attempts=2)
    )
    assert run.wait()["a"].reason_code == "work_aside"
    assert all(line in run.diff("a") for line in (b"+one", b"+two", b"+stashed"))


def test_a_workspace_that_is_deleted_goes_on_from_its_checkpoint(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock", INSPAN_CHECKPOINT="0.1")
    lost = f"[ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'go')}; mkdir -p $PWD; }}"
    run = cluster.submit(repo, agent("echo saved > a", lost, id="a", attempts=1))
    wait_until(lambda: b"+saved" in run.diff("a"))
    shutil.rmtree((worker.home / "repos").rename(tmp_path / "gone"), ignore_errors=True)
    (tmp_path / "go").touch()
    result = run.wait()["a"]
    assert (result.state, repo.files(result.commit)) == ("done", {"README.md", "a"})
    assert "was deleted" in result.incidents[0]


def test_a_gate_is_not_green_for_want_of_its_workspace(fleet, repo, tmp_path):
    gate = f"if [ -e bad ] && mkdir {tmp_path}/once; then rm -rf $PWD; fi; test ! -e bad"
    result = fleet.run(repo, agent("touch bad", id="a", attempts=1, verify=gate))["a"]
    assert (result.state, result.reason_code) == ("failed", "gate_red")


def test_an_agent_that_always_deletes_its_workspace_is_given_up(fleet, repo):
    result = fleet.run(repo, agent("rm -rf $PWD", id="a"))["a"]
    assert (result.state, result.reason_code, result.attempts) == ("failed", "rebuilt", 6)


def test_the_cache_of_a_url_is_fetched_again_and_keeps_its_branches(cluster, repo):
    worker = cluster.start_worker("mock")
    url = f"file://{repo.path}"
    run = cluster.submit(url, agent("touch a", id="a"), branch="first", push=False)
    head = run.wait()["a"].commit
    [cache] = map(Repo, worker.home.glob("repos/*/cache.git"))
    cache.git("update-ref", "refs/heads/unsaved/work", head)
    for home in (worker.home, cluster.folder / "client"):
        damage.inflict(damage.TO_CACHE["missing packs"], home)
    (cache.path / f"refs/inspan/{repo.commit({'later': ''})}.lock").touch()
    result = cluster.run(url, agent("touch b", id="b", attempts=1, verify=READS_HISTORY), branch="second", push=False)
    assert result["b"].verified
    assert cache.files("unsaved/work") == {"README.md", "a"}
    assert b"new file" in run.diff("a")
