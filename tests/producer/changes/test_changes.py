"""Adding, correcting, dropping, landing and syncing."""

import subprocess

import pytest

from harness import states, wait_for, wait_for_state
from inspan import InputError
from waiting import wait_until

LOG_LINE = "echo $INSPAN_WORKSTREAM >> CHANGES; touch $INSPAN_WORKSTREAM.txt"
WRITES_ITS_FILE = {"backend": "mock", "agent": {"script": [{"shell": "touch $INSPAN_WORKSTREAM"}, {"say": "Done."}]}}


def test_an_added_workstream_builds_on_the_users_commits(night):
    night.run("a")
    own = night.commit_on("night", {"own.txt": "mine\n"})
    night.script("copy-the-users-file", "cp own.txt copy.txt")
    assert night.last.add("Copy the user's file.", needs=["a"], id="copy-the-users-file") == "copy-the-users-file"
    result = night.finish()
    assert (result.state, night.repo.git("rev-parse", "night^"), night.files()) == ("done", own, {"a", "own", "copy"})
    assert night.last.add("Write the docs, all of them") == "write-the-docs-all" and night.finish().state == "done"


def test_the_users_commits_are_merged_where_more_has_landed_since(night, tmp_path):
    night.script("b", f"{wait_for(tmp_path / 'go')}; touch b.txt")
    run = night.submit("a", "b")
    wait_for_state(run, "a", "done")
    run.fetch()
    night.commit_on("night", {"own.txt": "mine\n"})
    (tmp_path / "go").touch()
    assert night.finish().branches[0].delivered_as != "night"
    run.add("Add c.", id="c")
    result = night.finish()
    assert (result.branches[0].delivered_as, night.files()) == ("night", {"a", "b", "c", "own"})
    assert night.starts() == ["a", "b", "c"]


def test_a_push_of_anothers_is_merged_and_replaces_nothing(night, origin, tmp_path):
    night.run("a", push=True)
    night.script("b", f"{wait_for(tmp_path / 'go')}; touch b.txt")
    night.last.add("Add b.", id="b")
    night.repo.git("branch", "reviewers", "night")
    night.commit_on("reviewers", {"review.txt": "x"})
    night.repo.git("push", "-q", "origin", "reviewers:night")
    (tmp_path / "go").touch()
    assert "not pushed" in night.finish().branches[0].error
    night.last.sync()
    assert night.finish().branches[0].pushed and origin.files("night") >= {"a.txt", "b.txt", "review.txt"}


def test_a_worker_that_pushes_says_that_the_base_has_moved(night, origin):
    night.submit("a", repo=f"file://{origin.path}", push=True).wait(120)
    night.repo.commit({"news": "x"})
    night.repo.git("push", "-q", "origin", "main")
    night.last.add("Add b.", detach=True)
    wait_until(lambda: night.last.status().state == "done")
    assert "not verified" in night.last.status().branches[0].base_moved


def test_a_merge_by_hand_is_gated_with_no_agent_and_stands_for_a_sync(night):
    night.run("a", verify="test ! -e breaks", defaults={"attempts": 1})
    night.repo.commit({"a.txt": "main\n", "breaks": "x"})
    night.script("sync", "exit 1")
    night.last.sync()
    assert (night.finish().state, night.starts()) == ("failed", ["a", "sync"])
    night.repo.git("switch", "-q", "night")
    night.repo.git("merge", "-q", "-Xours", "-m", "By hand", "main")
    night.repo.git("switch", "-q", "main")
    night.last.sync()
    result = night.finish()
    assert (result.state, result["a"].verified, b"breaks" in night.last.diff()) == ("failed", False, False)
    night.repo.git("switch", "-q", "night")
    night.repo.git("rm", "-q", "breaks")
    night.commit_on("night", {})
    night.last.sync()
    result = night.finish()
    assert (result.state, result["a"].verified, night.starts()) == ("done", True, [])


def test_kept_work_does_not_undo_what_the_user_has_amended(night):
    night.script("b", "touch b.txt; exit 1")
    night.run("a", {"id": "b", "needs": "a", "attempts": 1})
    night.repo.git("switch", "-q", "night")
    night.repo.write({"a.txt": "amended\n"})
    night.repo.git("commit", "-qa", "--amend", "--no-edit")
    night.repo.git("switch", "-q", "main")
    night.script("b", "true")
    night.last.retry()
    assert (night.finish().state, night.repo.show("night", "a.txt"), night.files()) == ("done", "amended", {"a", "b"})


def test_work_that_the_user_has_rewritten_away_is_dropped(night):
    night.run("a", {"id": "b", "needs": "a"})
    night.repo.git("branch", "-f", "night", "night^")
    own = night.commit_on("night", {"own.txt": "mine\n"})
    night.last.sync()
    result = night.finish()
    assert (states(result), result["a"].verified_commit) == ({"a": "done", "b": "dropped"}, own)


def test_signed_deliveries_are_built_on_and_never_rewritten(night, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for name, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": tmp_path / "key"}.items():
        night.repo.git("config", name, value)
    night.run("a", "b")
    night.commit_on("night", {"own.txt": "mine\n"})
    night.last.drop("a")
    night.last.retry("b", note="Again.")
    assert (night.finish().branches[0].delivered_as, night.files()) == ("night", {"b", "own"})
    commits = night.repo.git("rev-list", "main..night").split()
    assert ["gpgsig" in night.repo.git("cat-file", "commit", commit) for commit in commits] == [True] * 5


def test_a_correction_is_a_further_commit_and_may_change_nothing(night):
    night.run("alpha", {"id": "beta", "needs": "alpha"})
    night.starts()
    assert night.last.retry("al", note="Use the builder.") == 1
    result = night.finish()
    assert (result.state, night.starts(), len(night.repo.subjects("main..night"))) == ("done", ["alpha"], 3)
    assert "Use the builder." in night.prompt("alpha") and night.last.diff("alpha").count(b"diff --git") == 2
    night.script("alpha", "true")
    night.last.retry("alpha", note="Is that right?")
    assert (night.finish().state, night.starts(), len(night.repo.subjects("main..night"))) == ("done", ["alpha"], 3)


def test_a_drop_reverts_every_commit_and_a_retry_brings_them_back_with_no_agent(night):
    night.repo.commit({"CHANGES": "start\n"})
    for name in "abc":
        night.script(name, LOG_LINE)
    night.run({"id": "a", "verify": "test -e a.txt"}, {"id": "b", "needs": "a"}, {"id": "c", "needs": "b"}, verify="")
    night.script("a", "touch more.txt")
    night.last.retry("a", note="More.")
    night.finish()
    night.starts()
    assert "b, c" in night.last.drop("a")[-1]
    result = night.finish()
    assert (result.state, states(result)) == ("done", {"a": "dropped", "b": "done", "c": "done"})
    assert (night.files(), night.repo.show("night", "CHANGES").split()) == ({"b", "c"}, ["start", "b", "c"])
    night.run({"id": "a", "verify": "test -e a.txt"}, {"id": "b", "needs": "a"}, {"id": "c", "needs": "b"}, verify="")
    assert "Still dropped: a" in night.last.notices[-1]
    night.last.retry("a")
    assert (night.finish()["a"].verified, night.files(), night.starts()) == (True, {"a", "b", "c", "more"}, [])


def test_a_drop_that_turns_the_gate_red_leaves_the_branch_and_pays_nobody(night):
    head = night.run("a", {"id": "b", "needs": "a"}, verify="test -e a.txt || test ! -e b.txt").branches[0].head
    night.starts()
    night.last.drop("a")
    result = night.finish()
    assert (states(result), result.branches[0].head) == ({"a": "done", "b": "done", "drop-a": "failed"}, head)
    night.run("a", {"id": "b", "needs": "a"}, verify="test -e a.txt || test ! -e b.txt")
    night.last.drop("b")
    night.finish()
    night.last.drop("a")
    assert (night.finish().state, night.files(), night.starts()) == ("done", set(), [])


def test_dropping_what_a_changed_gate_is_red_with_verifies_the_rest(night):
    night.script("docs", "echo bad > docs.txt")
    night.run("readme", "docs")
    assert night.run("readme", "docs", verify="! grep -s bad *.txt", defaults={"attempts": 1}).state == "failed"
    night.starts()
    night.last.drop("docs")
    result = night.finish()
    assert (result.state, result["readme"].verified, night.starts()) == ("done", True, [])
    assert night.last.record.resolve("r") == "readme"
    assert [run.counts for run in night.fleet.runs() if run.run == result.run] == [{"done": 1, "dropped": 1}]


def test_among_branches_of_their_own_an_added_workstream_gets_one_and_a_drop_names_the_others(night):
    run = night.run({"id": "a", "branch": "one"}, {"id": "b", "branch": "two", "needs": "a"}, branch="").run
    night.last.add("Add c.", id="c")
    assert "still hold the work of a: two" in night.last.drop("a")[-1]
    assert night.finish()["c"].verified and night.repo.subjects(f"main..inspan/{run}") == ["Add c."]


def test_a_conflict_of_a_drop_goes_to_an_agent(night):
    night.script("b", "echo b > a.txt")
    night.run("a", {"id": "b", "needs": "a"})
    night.starts()
    night.script("drop-a", "git mv a.txt b.txt")
    night.last.drop("a")
    assert (night.finish()["a"].state, night.files(), night.starts()) == ("dropped", {"b"}, ["drop-a"])


def test_dropping_what_failed_lets_the_run_be_done(night):
    night.script("b", "exit 1")
    assert night.run("a", {"id": "b", "attempts": 1}, {"id": "c", "needs": "b"}).state == "failed"
    assert "c" in night.last.drop("b")[-1]
    result = night.finish()
    assert (result.exit_status, result["c"].state, result["c"].reason_code) == (0, "dropped", "need_dropped")
    assert night.last.retry() == 0


def test_the_users_branch_lands_as_the_work_and_its_dependants_go_on(night):
    night.script("a", "echo bad > a.txt")
    night.run({"id": "a", "attempts": 1, "verify": "grep good a.txt"}, {"id": "b", "needs": "a"})
    night.starts()
    night.last.fetch("a", "mine")
    base = night.repo.commit({"news": "x"})
    night.commit_on("mine", {"a.txt": "good\n"})
    night.repo.git("rebase", "-q", "main", "mine")
    night.repo.git("switch", "-q", "main")
    night.last.land("a", "mine")
    result = night.finish()
    assert (result.state, result["a"].verified, night.starts()) == ("done", True, ["b"])
    assert night.repo.git("diff", "--name-only", f"{result['a'].commit}^!") == "a.txt"
    assert night.repo.git("merge-base", "main", "night") == base


def test_the_users_branch_can_land_again_but_not_in_part(night):
    night.run("a")
    night.last.fetch("a", "mine")
    for text in ("good", "better"):
        night.commit_on("mine", {"a.txt": f"{text}\n"})
        night.last.land("a", "mine")
        assert (night.finish().state, night.repo.show("night", "a.txt")) == ("done", text)
    night.last.drop("a")
    assert (night.finish().state, night.starts()) == ("done", ["a"])
    with pytest.raises(InputError, match="which was dropped"):
        night.last.land("a", "mine")


def test_work_that_the_user_did_on_the_delivered_branch_is_only_gated(night):
    night.script("b", "exit 1")
    night.run("a", {"id": "b", "attempts": 1, "verify": "test -e b.txt"})
    own = night.commit_on("night", {"b.txt": "mine\n"})
    night.last.land("b", "night")
    result = night.finish()
    assert (result.state, result["b"].verified_commit, result.branches[0].head) == ("done", own, own)


def test_sync_calls_an_agent_only_for_a_conflict_or_a_red_gate(night):
    night.run("a", verify="test ! -e breaks || test -e mended")
    night.starts()
    assert night.last.sync() == []
    for files, mending, starts in [
        ({"news": "x"}, "", []),
        ({"a.txt": "main\n"}, "echo both > a.txt", ["sync-2"]),
        ({"breaks": "x"}, "touch mended", ["sync-3"]),
    ]:
        base = night.repo.commit(files)
        assert "not verified" in night.last.status().branches[0].base_moved
        for name in starts:
            night.script(name, mending)
        night.last.sync()
        result = night.finish()
        assert (result.state, result.branches[0].base_moved, night.starts()) == ("done", None, starts)
        assert night.repo.git("rev-parse", "night^2") == base
    assert b"news" not in night.last.diff()


def test_sync_runs_each_workstreams_own_gate_for_as_long_as_it_has_it(night):
    night.run({"id": "a", "verify": "test ! -e news"}, defaults={"attempts": 1})
    night.repo.commit({"news": "x"})
    night.last.sync()
    assert night.finish()["sync"].reason_code == "gate_red"
    result = night.run({"id": "a", "verify": "test -e a.txt"}, defaults={"attempts": 1})
    assert (result.state, result["a"].verified, night.starts()) == ("done", True, ["a"])
    assert "news" in night.repo.files("night")


def test_bad_input_leaves_the_run_as_it_was(night):
    night.run("a", "ab")
    night.repo.git("switch", "-q", "--orphan", "stranger")
    night.repo.commit({"x": "x"})
    night.repo.git("switch", "-q", "main")
    night.commit_on("night", {"own.txt": "mine\n"})
    run, before = night.last, night.last.status()
    for words, change in {
        "no workstream 'c'": lambda: run.drop("c"),
        "cycle": lambda: run.add("Add c.", id="c", needs=["c"]),
        "no workstream 'z'": lambda: run.add("Add c.", needs=["z"]),
        "has a workstream a": lambda: run.add("Add a.", id="a"),
        "not a valid id": lambda: run.add("Add c.", id="a b"),
        "task is empty": lambda: run.add(" "),
        "shares no history": lambda: run.land("a", "stranger"),
        "has no branch '--all'": lambda: run.land("a", "--all"),
        "no commit of yours": lambda: run.land("a", "main"),
        "A note has": lambda: run.retry("a", note=""),
        "no agent would hear": lambda: run.retry(note="Better."),
    }.items():
        with pytest.raises(InputError, match=words):
            change()
    assert run.status() == before


def test_the_commands_follow_the_run_and_deliver(user):
    job = user.job({"id": "a", "task": "Add a."}, branch="night", verify="true", defaults=WRITES_ITS_FILE)
    run = user.json("run", job)["run"]
    assert user.json("add", run, "Add b.", "--id", "b", "--needs", "a")["workstreams"][1]["verified"]
    user.repo.commit({"news": "x"})
    assert f"sync {run}" in user.inspan("status").stdout
    assert "main has moved" in user.inspan("sync").stdout
    assert "Dropped: a" in user.inspan("drop", run, "a").stdout
    assert user.repo.files("night") >= {"news", "b"} and "a" not in user.repo.files("night")
    user.inspan("land", run, "b", "nowhere", status=2)
