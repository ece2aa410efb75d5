"""Bringing branches to the user, pushing them, and pruning what is left."""

import subprocess

import pytest

from harness import Repo, agent, executable
from inspan import InputError


def test_an_existing_branch_is_continued_from_its_tip_here_or_at_origin(fleet, repo, origin):
    tip = repo.commit({"earlier": "x"})
    repo.git("branch", "local")
    repo.git("push", "-q", "origin", "HEAD:refs/heads/remote")
    repo.git("reset", "-q", "--hard", "HEAD~")
    fleet.run(repo, agent("touch a", branch="local"), agent("touch b", branch="remote"))
    assert repo.git("rev-parse", "local~", "remote~").split() == [tip, tip]


def test_a_branch_that_has_moved_is_not_overwritten(fleet, repo):
    repo.git("config", "fetch.showForcedUpdates", "false")
    run = fleet.submit(repo, agent("touch a"), branch="work")
    theirs = repo.commit({"theirs": "x"})
    repo.git("branch", "work")
    [branch] = run.wait().branches
    assert (repo.git("rev-parse", "work"), branch.delivered_as) == (theirs, f"work-{run.id}")
    assert "work has moved" in branch.note and "a" in repo.files(branch.delivered_as)
    assert run.wait().branches == [branch]


def test_a_checked_out_branch_is_warned_of_and_left_alone(fleet, repo):
    before = repo.git("rev-parse", "main")
    run = fleet.submit(repo, agent("touch a"), branch="main")
    assert any("main is checked out" in notice for notice in run.notices)
    [branch] = run.wait().branches
    assert (repo.git("rev-parse", "main"), repo.git("status", "--porcelain")) == (before, "")
    assert "main is checked out" in branch.note and "a" in repo.files(f"main-{run.id}")


def test_a_branch_that_the_user_has_built_on_needs_no_second_delivery(fleet, repo):
    run = fleet.submit(repo, agent("touch a"), branch="work")
    run.wait()
    repo.git("checkout", "-q", "work")
    repo.commit({"more": "x"})
    assert run.wait().branches[0].delivered_as == "work" and repo.branches() == {"main", "work"}


@pytest.mark.parametrize("names", [["feat/tags"], ["main/x"], ["new", "new/x"]])
def test_a_clash_of_branch_names_is_refused_at_submit(cluster, repo, names):
    repo.git("branch", "feat/tags/y")
    with pytest.raises(InputError, match="git cannot have both"):
        cluster.submit(repo, *(agent("touch a", branch=name) for name in names))


@pytest.mark.parametrize("setting", [("push.followTags", "true"), ("push.recurseSubmodules", "only")])
def test_a_push_is_of_the_branch_alone_whatever_the_users_config(fleet, repo, origin, setting):
    repo.git("config", *setting)
    repo.git("tag", "-a", "-m", "Not for origin", "private")
    fleet.run(repo, agent("touch a"), branch="work", push=True)
    assert (origin.branches(), origin.git("tag")) == ({"main", "work"}, "")


def test_a_failed_push_is_exit_1_and_a_later_wait_makes_up_for_it(fleet, repo, origin):
    hook = executable(origin.path / "hooks/pre-receive", "echo closed for the night; exit 1")
    run = fleet.submit(repo, agent("touch a"), branch="work", push=True)
    result = run.wait()
    assert result.exit_status == 1 and "closed for the night" in result.branches[0].error
    assert "work" in repo.branches()
    hook.unlink()
    assert run.wait().exit_status == 0 and "work" in origin.branches()


def test_delivery_signs_where_the_user_does_and_builds_on_what_it_signed(fleet, repo, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    (tmp_path / "signers").write_text(f"user@example.com {(tmp_path / 'key.pub').read_text()}")
    settings = {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": tmp_path / "key"}
    settings |= {"gpg.ssh.allowedSignersFile": tmp_path / "signers", "i18n.logOutputEncoding": "latin1"}
    for name, value in settings.items():
        repo.git("config", name, value)
    later = agent(f"test -e {tmp_path}/go && touch b", id="b", needs="a", task="Open the café.")
    run = fleet.submit(repo, agent("touch a", id="a"), later, branch="work", verify="true")
    first = run.wait()["a"].commit
    (tmp_path / "go").touch()
    run.retry()
    result = run.wait()
    repo.git("config", "--unset", "i18n.logOutputEncoding")
    assert repo.git("log", "--format=%H %G?", "main..work").splitlines() == [f"{result['b'].commit} G", f"{first} G"]
    unsigned = run.record.read().branches[0].head
    assert repo.git("rev-parse", "work^{tree}") == repo.git("rev-parse", f"{unsigned}^{{tree}}")
    assert repo.git("log", "-1", "--format=%an%B", "work") == repo.git("log", "-1", "--format=%an%B", unsigned)


def test_a_bare_repository_gets_its_branch_too(fleet, origin):
    fleet.run(origin, agent("touch a"), branch="work")
    assert "a" in Repo(origin).files("work")


def test_small_landings_leave_no_packs_to_slow_git_down_and_a_large_one_leaves_one(fleet, repo):
    many = agent("for name in $(seq 200); do echo $name > file-$name; done", id="many", needs="b")
    result = fleet.run(repo, agent("touch a", id="a"), agent("touch b", id="b", needs="a"), many)
    assert len(repo.files(result["many"].branch)) > 200 and repo.git("fsck", "--connectivity-only") == ""
    assert "packs: 1\n" in repo.git("count-objects", "-v")
