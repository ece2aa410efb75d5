"""A job file is edited, and run again."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import INSPAN, states, wait_for, wait_for_state
from inspan import InputError, Job
from waiting import wait_until

NO_BAD = "! grep -s bad *.txt"


def test_only_what_is_new_or_changed_costs_an_agent(night):
    first = night.run("a", "b", "c", "gone")
    night.starts()
    second = night.run("a", {"id": "b", "task": "Add b, better."}, {"id": "c", "budget": 9}, {"id": "d", "needs": "b"})
    assert (second.run, second.state, night.starts()) == (first.run, "done", ["b", "d"])
    assert "2 kept, 1 changed, 1 new" in night.last.notices[0] and f"drop {first.run} gone" in night.last.notices[1]
    assert "Add b, better." in night.prompt("b") and "has landed" in night.prompt("b")
    assert night.repo.show("night", "b.txt") == "2" and night.files() == {"a", "b", "c", "d", "gone"}
    assert all(workstream.verified for workstream in second.workstreams)


def test_an_edit_reaches_a_run_that_is_going(night, tmp_path):
    for name in ("changed", "removed"):
        night.script(name, f"touch {name}.txt {tmp_path}/{name}; {wait_for(tmp_path / 'never')}")
    night.script("kept", f"{wait_for(tmp_path / 'go')}; touch kept.txt")
    run = night.submit("kept", "changed", "removed", {"id": "freed", "needs": "removed"})
    wait_for_state(run, "kept", "running")
    wait_until(lambda: (tmp_path / "changed").exists() and (tmp_path / "removed").exists())
    night.script("changed", "test -e changed.txt && touch better.txt")
    night.submit("kept", {"id": "changed", "task": "Do better."}, "freed", verify="test -e README.md")
    (tmp_path / "go").touch()
    result = night.finish()
    assert (result.state, result["removed"].state, result["removed"].reason_code) == ("done", "dropped", "removed")
    assert night.files() == {"kept", "changed", "better", "freed"} and result["removed"].kept_commit
    assert night.starts() == ["changed", "changed", "freed", "kept", "removed"]


def test_work_that_a_wrong_gate_refused_lands_with_no_agent(night):
    assert night.run({"id": "a", "verify": "false", "attempts": 1}, {"id": "b", "needs": "a"}).state == "failed"
    night.starts()
    result = night.run({"id": "a", "verify": "test -e a.txt", "attempts": 1}, {"id": "b", "needs": "a"})
    assert (result.state, result["a"].verified, night.starts()) == ("done", True, ["b"])


def test_a_changed_gate_is_run_on_what_has_landed_and_adds_no_commit(night, tmp_path):
    head = night.run("a", "b", verify="").branches[0].head
    night.starts()
    result = night.run("a", "b", verify=f"ls *.txt >> {tmp_path}/seen")
    assert "the gate changed, so they are gated again" in night.last.notices[0]
    assert (states(result), result.branches[0].head, night.starts()) == ({"a": "done", "b": "done"}, head, [])
    assert [it.verified_commit for it in result.workstreams] == [head, head]
    assert (tmp_path / "seen").read_text().split() == ["a.txt", "b.txt"]


def test_only_those_that_a_changed_gate_is_red_with_go_back(night):
    for name in "bd":
        night.script(name, f"if [ $INSPAN_ATTEMPT = 1 ]; then echo bad; else echo good; fi > {name}.txt")
    night.run("a", "b", "c", "d")
    night.starts()
    result = night.run("a", "b", "c", "d", "e", verify=NO_BAD)
    assert (result.state, night.starts()) == ("done", ["b", "d", "e"])
    assert all(workstream.verified for workstream in result.workstreams) and "b.txt:bad" in night.prompt("b")


def test_what_a_changed_gate_stays_red_with_is_not_verified(night):
    night.script("b", "echo bad $INSPAN_ATTEMPT > b.txt")
    night.run("a", "b")
    night.starts()
    result = night.run("a", "b", verify=NO_BAD, defaults={"attempts": 2})
    assert (result.state, result["a"].verified, result["b"].verified) == ("failed", False, False)
    assert night.starts() == ["b", "b"]


def test_a_new_gate_that_is_red_on_the_base_pays_nobody_and_can_be_mended_again(night):
    night.run("a", "b")
    night.starts()
    result = night.run("a", "b", verify="false")
    assert (result.state, result["regate"].reason_code, result["a"].verified) == ("failed", "gate_red_on_base", False)
    result = night.run("a", "b", verify="test -e a.txt")
    assert (states(result), result["a"].verified, night.starts()) == ({"a": "done", "b": "done"}, True, [])


def test_a_moved_base_is_merged_before_new_work_starts_and_before_its_gate_is_needed(night):
    night.run("a", "b")
    night.starts()
    base = night.repo.commit({"check.sh": "test -e a.txt", "news": "x"})
    night.script("c", "cp news c.txt")
    result = night.run("a", "b", "c", verify="sh check.sh")
    assert (states(result), night.starts()) == (dict.fromkeys("abc", "done"), ["c"])
    assert night.repo.git("merge-base", "main", "night") == base and all(it.verified for it in result.workstreams)


@pytest.mark.parametrize("amends", [False, True])
def test_work_that_a_red_base_held_lands_when_the_base_is_mended(night, amends):
    night.repo.commit({"base.txt": "bad\n"})
    assert night.run("a", "b", verify=NO_BAD).state == "failed"
    night.starts()
    night.repo.write({"base.txt": "good\n"})
    night.repo.git("commit", "-qam", "Mend", *["--amend"] * amends)
    result = night.run("a", "b", verify=NO_BAD)
    assert (result.state, night.starts(), len(night.repo.subjects("main..night"))) == ("done", [], 2)


@pytest.mark.parametrize("how", ["merged", "squashed and changed"])
def test_it_starts_anew_when_the_base_holds_the_work(night, how):
    first = night.run("a", branch="")
    night.repo.git("merge", *([] if how == "merged" else ["--squash"]), first.branches[0].branch)
    if how != "merged":
        night.repo.git("commit", "-qm", "All of it")
        night.repo.commit({"a.txt": "later\n"})
    assert night.last.status().branches[0].base_moved is None
    night.last.sync()
    night.script("a", "echo again > a.txt")
    assert night.run("a", branch="").run != first.run and "the base holds its work" in night.last.notices[0]


def test_it_starts_anew_when_no_workstream_is_as_it_was(night):
    assert night.run("a").run != night.run({"id": "a", "task": "Other."}, "b", branch="other").run


def test_a_branch_can_be_renamed_but_work_cannot_move(night):
    first = night.run("a", "b", branch="old")
    night.starts()
    assert (night.run("a", "b").run, night.files(), night.starts()) == (first.run, {"a", "b"}, [])
    with pytest.raises(InputError, match="b has begun on another branch"):
        night.submit("a", {"id": "b", "branch": "other"})
    result = night.run("a", "b", {"id": "c", "branch": "other", "needs": "a"})
    assert (result.state, "a.txt" in night.repo.files("other"), night.starts()) == ("done", True, ["c"])


def test_the_runs_own_branch_is_not_taken_for_its_base(night):
    first = night.run("a")
    night.repo.git("switch", "-q", "night")
    night.starts()
    assert (night.run("a", "b").run, night.starts()) == (first.run, ["b"])


def test_no_other_branch_that_is_checked_out_is_taken_for_its_base(night):
    first = night.run("a")
    night.repo.git("switch", "-qc", "mine", "night")
    night.repo.commit({"unfinished.txt": "x"})
    night.starts()
    assert (night.run("a", "b").run, night.starts(), night.files()) == (first.run, ["b"], {"a", "b"})
    assert "stays on its base, main" in night.last.notices[1]


def test_an_answer_is_kept_and_is_held_to_the_gate_as_it_is_now(night, tmp_path):
    def ask(gate):
        return night.submit("a", {"id": "q", "expect": "answer", "verify": gate, "attempts": 1})

    night.script("q", wait_for(tmp_path / "go"))
    wait_for_state(ask("true"), "q", "running")
    ask("false")
    (tmp_path / "go").touch()
    assert night.finish()["q"].reason_code == "gate_red"
    assert night.finish(ask("test -e README.md"))["q"].state == "done"
    assert night.run("a")["q"].state == "dropped"
    assert (night.finish(ask("test -e README.md"))["q"].answer, night.starts()) == ("Done.", ["a", "q"])


def test_a_changed_gate_reaches_a_workstream_with_no_repository(night):
    nowhere = {"repo": "none", "verify": "", "branch": ""}
    night.run("a", **nowhere)
    assert night.run({"id": "a", "verify": "false", "attempts": 1}, **nowhere)["a"].reason_code == "gate_red"


def test_an_added_workstream_follows_the_default_gate(night):
    night.run("a", defaults={"verify": "test ! -e b.txt", "attempts": 1})
    night.last.add("Add b.", id="b")
    assert night.finish().state == "failed"
    result = night.run("a", defaults={"verify": "test -e a.txt", "attempts": 1})
    assert (result.state, night.starts()) == ("done", ["a", "b"])


def test_a_task_that_changes_while_its_need_is_dropped_is_heard_later(night, tmp_path):
    night.script("b", f"touch {tmp_path}/begun; {wait_for(tmp_path / 'never')}")
    run = night.submit("a", {"id": "b", "needs": "a"})
    wait_until((tmp_path / "begun").exists)
    run.drop("a")
    night.finish()
    assert night.run("a", {"id": "b", "needs": "a", "task": "Other."})["b"].state == "dropped"
    night.script("b", "touch b.txt")
    run.retry("a")
    assert night.finish().state == "done" and "Your task has changed" in night.prompt("b")


def test_a_culprit_that_lands_anew_during_the_search_is_not_paid_again(night, tmp_path):
    night.run("a", "b")
    night.starts()
    night.script("b", f"{wait_for(tmp_path / 'searching')}; touch mended")
    pause = f"touch {tmp_path}/searching; {wait_for(tmp_path / 'go')}"
    status = f"INSPAN_URL={night.fleet.url} {shlex.join(INSPAN)} status $INSPAN_RUN"
    gate = f'test -e mended || {{ if [[ "$({status})" =~ regate\\ +running ]]; then {pause}; fi; false; }}'
    wait_for_state(night.submit("a", {"id": "b", "task": "Mend it.", "verify": gate}), "b", "done")
    (tmp_path / "go").touch()
    assert (night.finish().state, night.starts()) == ("done", ["b"])


def test_a_changed_recipe_is_played_again(night, tmp_path):
    def play(word):
        (tmp_path / "steps.yaml").write_text(f"name: r\nsteps: [{{id: write, command: 'echo {word} > r.txt'}}]")
        return night.run("a", {"id": "r", "recipe": "./steps.yaml"})

    assert play("one")["r"].commit == play("one")["r"].commit
    assert (play("two").state, night.repo.show("night", "r.txt")) == ("done", "two")


def test_two_starts_at_one_moment_make_one_run(night, tmp_path):
    night.run("other", branch="other")
    path = tmp_path / "job.json"
    path.write_text(path.read_text().replace("other", "a"))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: night.fleet.submit(Job.load(path), resume=True), range(4)))
    assert (len({run.id for run in runs}), night.finish(runs[0]).state, night.starts()) == (1, "done", ["a", "other"])
