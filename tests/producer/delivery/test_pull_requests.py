"""Pull requests, with the real gh against a mock of GitHub."""

import pytest

from github_server import ALIAS, Pull, Response
from harness import agent
from inspan import InputError, Job, UnfitError
from waiting import wait_until


def held_back(tmp_path, name, **fields):
    """A workstream that fails until a file of its name is there."""
    return agent(f"test -e {tmp_path}/{name} && touch {name}", id=name, task=f"Add {name}.", attempts=1, **fields)


def go_on(run, tmp_path, name):
    (tmp_path / name).touch()
    run.retry(name)
    return run.wait().branches


def test_a_ci_checkout_pushes_and_opens_a_pull_request(fleet, repo, github, tmp_path):
    repo.commit({"second": "x"})
    repo.git("push", "-q", "origin", "main")
    checkout = github.origin.clone(tmp_path / "ci", "--depth=1")
    checkout.git("checkout", "-q", "--detach")
    checkout.git("remote", "set-url", "origin", github.url("org/app"))
    priced = agent(id="keys", task="Add keys | @everyone", say="Add a table of keys\n\nIt has an index.")
    priced["agent"]["script"]["steps"][:0] = [{"shell": "touch a", "cost_usd": 1.25}]
    run = fleet.submit(checkout, priced, agent(id="idle"), branch="night", base="main", pr="draft", verify="test -e a")
    [branch], [pull] = run.wait().branches, github.pulls
    assert (branch.pushed, branch.pull_request) == (True, pull.url)
    assert github.origin.git("log", "-1", "--format=%H %an", "night") == f"{branch.head} inspan"
    assert (pull.title, pull.head, pull.base, pull.draft) == ("Add a table of keys", "night", "main", True)
    assert "| `keys` | `Add keys \\| @everyone` | verified | `test -e a` | $1.25 |" in pull.body
    assert "| `idle` | `Do the work.` | failed |" in pull.body and " It has an index.\n" in pull.body
    assert run.wait().branches == [branch] and len(github.writes()) == 1


def test_it_follows_the_run_until_it_is_merged_and_later_work_gets_a_new_one(fleet, repo, github, tmp_path):
    (tmp_path / "a").touch()
    run = fleet.submit(repo, *(held_back(tmp_path, name) for name in "abc"), branch="work", pr=True)
    run.wait()
    [pull] = github.pulls
    pull.body = f"Please look at this.\r\n{pull.body}\r\nThanks."
    repo.git("checkout", "-q", "work")  # so that the next delivery is beside it
    [branch] = go_on(run, tmp_path, "b")
    assert (branch.pull_request, pull.title, github.tip("org/app", "work")) == (pull.url, "Add a; Add b", branch.head)
    assert pull.body.startswith("Please look") and pull.body.endswith("Thanks.") and "landed 2 of 3" in pull.body

    github.merge(pull, squash=True)
    github.origin.git("branch", "-D", "work")
    assert "was merged" in run.wait().branches[0].note and github.origin.branches() == {"main"}
    [branch] = go_on(run, tmp_path, "c")
    assert branch.pull_request == github.pulls[1].url and "landed 2 of 3" in pull.body


def test_a_dependant_is_stacked_on_its_need_until_that_is_merged(fleet, repo, github):
    top, middle = agent("touch c", id="c", branch="top", needs=["a", "b"]), agent("touch b", branch="middle", needs="a")
    run = fleet.submit(repo, top, middle | {"id": "b"}, agent("touch a", id="a", branch="bottom"), pr=True)
    assert run.wait().exit_status == 0
    assert [(it.head, it.base) for it in github.pulls] == [("bottom", "main"), ("middle", "bottom"), ("top", "middle")]
    assert "stacked on `middle`" in github.pulls[2].body and "also holds" not in github.pulls[2].body
    github.merge(github.pulls[0])
    run.wait()
    assert [it.base for it in github.pulls[1:]] == ["main", "middle"] and "stacked" not in github.pulls[1].body


def test_workers_stack_through_an_alias_for_a_run_that_nobody_waits_for(user, github, tmp_path):
    user.repo.git("remote", "set-url", "origin", github.url("org/app", ALIAS))
    job = user.job(agent("touch b", branch="top", needs="a"), agent("touch a", id="a", branch="bottom"), pr=True)
    user.inspan("run", job, "--detach")
    result = wait_until(lambda: (found := user.json("status"))["state"] != "running" and found)
    assert {(pull.head, pull.base) for pull in github.pulls} == {("bottom", "main"), ("top", "bottom")}
    assert all(branch["pull_request"] for branch in result["branches"]) and user.repo.branches() == {"main"}
    assert "not looked at" in user.inspan("wait", GH_ENTERPRISE_TOKEN="wrong").stdout


def test_a_worker_opens_one_from_a_fork_in_the_repository_that_gh_would(user, github):
    github.origin.git("branch", "release")
    fork = github.host("me/app", user.repo)
    user.repo.git("remote", "rename", "origin", "company")
    user.repo.git("remote", "add", "origin", github.url("me/app", ALIAS))
    user.repo.git("config", "remote.company.gh-resolved", "base")
    user.repo.git("fetch", "-q", "company")
    github.pulls.append(Pull(1, "org/app", "main", "org/app", "top", "Of the same name", ""))
    workstreams = agent("touch a", id="a", branch="bottom"), agent("touch b", branch="top", needs="a")
    user.inspan("run", user.job(*workstreams, pr=True, base="company/release"), "--detach")
    wait_until(lambda: user.json("status")["state"] != "running")
    pulls = {pull.head: pull for pull in github.pulls[1:]}
    assert [(it.repository, it.base, it.head_repository) for it in pulls.values()] == [
        ("org/app", "release", "me/app")
    ] * 2
    assert "also holds work that it needs from `bottom`" in pulls["top"].body and github.pulls[0].body == ""
    assert fork.branches() == {"main", "top", "bottom"}


def test_a_refusal_is_exit_1_and_a_later_wait_makes_up_for_it(fleet, repo, github):
    run = fleet.submit(repo, agent("touch a"), branch="work", pr=True)
    github.next_responses.append(Response({"message": "Closed for the night"}, 403))
    result = run.wait()
    assert result.exit_status == 1 and "work was pushed, but has no pull request" in result.branches[0].error
    assert run.wait().exit_status == 0 and len(github.pulls) == 1


def test_an_update_that_fails_is_exit_1_until_it_is_made(fleet, repo, github, tmp_path, monkeypatch):
    run = fleet.submit(repo, agent("touch a"), held_back(tmp_path, "b"), pr=True)
    run.wait()
    with monkeypatch.context() as without_login:
        without_login.setenv("GH_ENTERPRISE_TOKEN", "wrong")
        assert "not up to date" in go_on(run, tmp_path, "b")[0].error
        assert run.wait().exit_status == 1
    assert run.wait().exit_status == 0 and "landed 2 of 2" in github.pulls[0].body


def test_submit_refuses_what_github_would_and_says_what_is_not_pushed(cluster, repo, github, monkeypatch):
    repo.commit({"unpushed": "x"})
    assert any("1 commit that main of org/app lacks" in it for it in cluster.submit(repo, agent(), pr=True).notices)
    repo.git("switch", "-qc", "idea")
    with pytest.raises(InputError, match="org/app has no branch idea"):
        cluster.submit(repo, agent(), pr=True)
    repo.git("remote", "add", "upstream", github.url("big/app"))
    github.host("big/app", github.origin)
    repo.git("push", "-q", "origin", "idea")
    with pytest.raises(InputError, match="big/app has no branch idea"):
        cluster.submit(repo, agent(), pr=True)
    monkeypatch.setenv("GH_REPO", "org/app")
    cluster.submit(repo, agent(), pr=True)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "wrong")
    with pytest.raises(UnfitError, match="no login"):
        cluster.submit(repo, agent(), pr=True)


def test_with_no_login_here_git_checks_the_base_of_a_detached_run(cluster, repo, github, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "wrong")
    repo.git("branch", "idea")
    assert cluster.fleet.submit(Job(repo=repo, workstreams=[agent()], pr=True), detach=True).id
    with pytest.raises(InputError, match="origin has no branch idea"):
        cluster.fleet.submit(Job(repo=repo, workstreams=[agent()], pr=True, base="idea"), detach=True)
