"""Agents that ask, and users who steer."""

import pytest

from harness import agent, executable, states, wait_for, wait_for_state
from inspan import InputError
from waiting import wait_until

ASK = {"tool": "ask_user", "arguments": {"question": "Tabs or spaces?"}}
ASKER = {"id": "a", "task": "x", "backend": "mock", "attempts": 1}
SCRIPT = {"script": [{"shell": "touch before"}, ASK, {"shell": "touch after"}, {"say": "Done."}]}


def test_a_question_frees_the_slot_until_tell_answers_it(user):
    job = user.job(ASKER | {"agent": SCRIPT}, agent("touch b", id="b"))
    client = user.start("run", job, "--slots", "1")
    run = client.stdout.readline().split()[1]
    wait_until(lambda: [it["state"] for it in user.json("status")["workstreams"]] == ["asking", "done"])
    assert "Tabs or spaces?" in user.inspan("status").stdout
    user.inspan("tell", run, "a", "Spaces.")
    assert f"tell {run} a TEXT" in client.communicate()[1] and client.returncode == 0
    assert user.repo.files(f"inspan/{run}") >= {"before", "after", "b"}


def test_a_question_that_nobody_answers_lapses_and_the_result_says_so(fleet, repo):
    result = fleet.run(repo, ASKER | {"agent": SCRIPT, "ask_timeout": 0.1})["a"]
    assert result.state == "done"
    assert result.incidents == ["nobody answered its question, so it used its own judgement: Tabs or spaces?"]


def test_tell_steers_a_running_agent_and_charges_no_attempt(fleet, repo, tmp_path):
    steered = f'case "$2" in *"Use the new API."*) touch new;; *) touch old {tmp_path}/began; sleep 600;; esac'
    run = fleet.submit(
        repo, {"id": "a", "task": "x", "agent_binary": executable(tmp_path / "agent", steered), "attempts": 1}
    )
    wait_until((tmp_path / "began").exists)
    run.tell("a", "Use the new API.")
    assert repo.files(run.wait()["a"].commit) >= {"old", "new"}
    with pytest.raises(InputError, match="a is done"):
        run.tell("a", "Too late.")


def test_a_note_to_a_workstream_that_has_not_started_waits_for_it(fleet, tmp_path):
    later = {"id": "b", "task": "x", "backend": "mock", "needs": "a"}
    run = fleet.submit("none", agent(wait_for(tmp_path / "go"), id="a"), later)
    wait_for_state(run, "a", "running")
    run.tell("b", "Mind the cache.")
    (tmp_path / "go").touch()
    result = run.wait()
    assert states(result) == {"a": "done", "b": "done"} and "Mind the cache." in result["b"].answer
