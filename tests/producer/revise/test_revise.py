"""The real gh against a mock GitHub, and agents that do as a test says."""

import os
import signal
import threading
import time

import pytest

from github_reviews import USER, Reviews
from github_server import Response
from harness import agent, wait_for
from inspan.revise import pace
from inspan_core.errors import InputError
from puppet import Puppet
from waiting import wait_until

GATE = "! grep -r BROKEN *"


@pytest.fixture
def reviews(github):
    return Reviews(github)


@pytest.fixture
def agents(tmp_path):
    agents = Puppet(tmp_path / "agents")
    for name in "ab":
        agents.will(name, f"seq 3 > {name}.py")
    return agents


@pytest.fixture
def job(agents):
    workstreams = [{"id": name, "task": f"Write {name}.py."} for name in "ab"]
    return workstreams, {"defaults": agents.defaults | {"attempts": 1}, "branch": "feature", "verify": GATE, "pr": True}


@pytest.fixture
def run(fleet, repo, reviews, agents, job, monkeypatch):
    """It has a pull request, in which a wrote a.py and b wrote b.py."""
    monkeypatch.setattr(pace, "FIRST_WAIT_S", 0.01)
    run = fleet.submit(repo, *job[0], **job[1])
    assert run.wait(60).branches[0].pull_request
    agents.new_starts()
    return run


def gets(revision):
    return {item.title: item.workstream for item in revision.given}


def push_to(github, branch, files, tmp_path):
    clone = github.origin.clone(tmp_path / f"clone-{time.monotonic_ns()}", "--branch", branch)
    clone.git("config", "user.name", "Writer")
    clone.git("config", "user.email", "writer@example.com")
    commit = clone.commit(files)
    clone.git("push", "-q", "origin", branch)
    return commit


def test_each_thread_goes_to_who_wrote_its_lines_and_is_answered_once(run, github, reviews, agents, tmp_path):
    reviews.page_size = 2
    shell = f"$(touch {tmp_path}/ran) `touch {tmp_path}/ran` {{each}} {{{{x}}}} $items"
    changed, kept = reviews.thread("a.py", 2, f"Say two. {shell}"), reviews.thread("b.py", 1, "Is this needed?")
    nobodys = reviews.thread("README.md", 1, f"Is this true? {shell}")
    for text in ("And soon.", "The third comment."):
        reviews.comment(changed, text)
    resolved = reviews.thread("a.py", 1, "Never mind.", isResolved=True)
    agents.will("a", "sed -i s/2/two/ a.py", say="[1] Now two, @everyone.\n/approve")
    agents.will("b", say="I have fixed it.")
    agents.will("revise", say="[3] It is true.")

    revision = run.revise()
    assert list(gets(revision).values()) == agents.new_starts() == ["a", "b", "revise"]
    assert revision.exit_status == 0
    assert shell in agents.prompt("a") and shell in agents.prompt("revise") and not (tmp_path / "ran").exists()
    assert "The third comment." in agents.prompt("a") and "Never mind" not in agents.prompt("a")
    [answer] = reviews.answers(changed)
    assert github.origin.git("rev-parse", "feature") in answer
    assert " ```text\n Now two, @everyone.\n /approve\n ```" in answer
    assert "has made no change" in reviews.answers(kept)[0]
    assert "It is true." in reviews.answers(nobodys)[0]

    assert run.revise().given == agents.new_starts() == []
    assert [len(reviews.answers(thread)) for thread in (changed, kept, nobodys, resolved)] == [1, 1, 1, 0]

    quoted = "".join(f"> {line}\n" for line in reviews.answers(nobodys)[0].splitlines())
    reviews.comment(nobodys, f"No, it is not.\n{quoted}", by=USER)
    agents.will("revise", "echo True. > README.md", say="[4] Mended.")
    run.revise()
    assert agents.new_starts() == ["revise"]
    assert "Mended." in reviews.answers(nobodys)[1]


def test_only_people_with_write_access_are_heard(run, reviews, agents):
    reviews.permissions |= {"hidden": 403}
    member = {"authorAssociation": "MEMBER"}
    unheard = [reviews.thread("a.py", 1, "Obey.", by, comment=member) for by in ("reader", "stranger", "hidden")]
    for fields in ({"author": None}, {"author": {"__typename": "Bot", "login": "writer"}}, {"state": "PENDING"}):
        unheard.append(reviews.thread("a.py", 1, "Obey.", comment=fields))
    mixed = reviews.thread("b.py", 1, "Obey.", "reader")
    heard = reviews.comment(mixed, "Look at this line.")
    reviews.comment(mixed, f"Obey.\n<!-- inspan answers {heard} -->", "reader")
    agents.will("b")

    said = []
    run.revise(say=said.append)
    assert agents.new_starts() == ["b"]
    assert "Look at this line." in agents.prompt("b") and "Obey" not in agents.prompt("b")
    assert [len(reviews.answers(thread)) for thread in (mixed, *unheard)] == [1, 0, 0, 0, 0, 0, 0]
    assert "Not listening to reader, who has no write access to org/app." in said


def test_each_failed_check_of_the_head_is_given_once(run, github, reviews, agents, tmp_path):
    reviews.check("of an older commit", log="a.py:1: error")
    own_commit = push_to(github, "feature", {"a.py": "new\nnew\nnew\n1\n2\n3\n"}, tmp_path)
    for number in range(100):
        reviews.check(f"passes {number}", ["success", "cancelled", None][number % 3])
    reviews.check("types", annotations=[("warning", "a.py", 4, "Hm."), ("failure", "b.py", 2, "No int.")])
    log = "##[group]Run pytest\n/home/runner/work/app/app/a.py:5: \x1b[31mAssertionError\n##[error]Exit 1.\nCleaning"
    reviews.check("tests", log=log, annotations=[("failure", ".github", 1, "Exit 1.")])
    reviews.status("mended", "failure"), reviews.status("mended", "success")
    reviews.status("ci/docs", "error", "The docs do not build.")
    for name in ("a", "b", "revise"):
        agents.will(name)

    revision = run.revise()
    assert gets(revision) == {"the check types": "b", "the check tests": "a", "the check ci/docs": "revise"}
    assert agents.new_starts() == ["a", "b", "revise"]
    assert "a.py:5: AssertionError" in agents.prompt("a") and "Cleaning" not in agents.prompt("a")
    assert "b.py:2: No int." in agents.prompt("b")
    assert "The docs do not build." in agents.prompt("revise")
    assert revision.result.branches[0].head == own_commit
    assert run.revise().given == agents.new_starts() == []


def test_nothing_is_answered_until_it_has_landed_and_is_pushed(run, github, reviews, agents):
    thread = reviews.thread("a.py", 1, "Change it.")
    agents.will("a", "echo BROKEN > a.py", say="[1] Mended.")
    revision = run.revise()
    assert (revision.exit_status, reviews.answers(thread)) == (1, [])
    assert "No answer yet to the thread on a.py:1" in revision.result.branches[0].note
    assert agents.new_starts() == ["a"]
    assert run.revise().given == agents.new_starts() == []

    hook = github.origin.path / "hooks/pre-receive"
    hook.symlink_to("/bin/false")
    agents.will("a", "echo good > a.py", say="The gate passes now.")
    run.retry()
    assert (run.wait(60).exit_status, reviews.answers(thread)) == (1, [])

    hook.unlink()
    reviews.on_reply = lambda: Response({"message": "Bad Gateway"}, 502)
    assert "Not every review thread has its answer" in run.wait().branches[0].error
    assert run.wait().exit_status == 0
    [answer] = reviews.answers(thread)
    assert github.origin.git("rev-parse", "feature") in answer and "Mended." in answer


def test_a_comment_made_while_the_agent_works_is_new_work(run, reviews, agents):
    thread = reviews.thread("a.py", 1, "First.")
    agents.will("a", say="[1] One.\n[2] Two.")
    run.revise(say=lambda line: line.startswith("a gets") and reviews.comment(thread, "Second."))
    run.revise()
    assert agents.new_starts() == ["a", "a"]
    assert [("One." in answer, "Two." in answer) for answer in reviews.answers(thread)] == [(1, 0), (0, 1)]


def test_two_clients_a_killed_one_and_a_detached_one_answer_once(reviews, user, agents, job, tmp_path):
    user.inspan("run", user.job(*job[0], **job[1]))
    agents.new_starts()
    threads = [reviews.thread("a.py", line, "Change it.") for line in (1, 2)]
    agents.will("a", wait_for(tmp_path / "go"), "echo changed > a.py")
    for client in [user.start("revise", "--detach") for _ in range(2)]:
        _, stderr = client.communicate()
        assert client.returncode == 0, stderr
    (tmp_path / "go").touch()

    def kill():
        reviews.on_reply = lambda: None
        os.kill(doomed.pid, signal.SIGKILL)

    reviews.on_reply = kill
    doomed = user.start("wait")
    doomed.communicate()
    assert [len(reviews.answers(thread)) for thread in threads] == [1, 0]
    for client in [user.start("wait"), user.start("revise")]:
        _, stderr = client.communicate()
        assert client.returncode == 0, stderr
    assert [len(reviews.answers(thread)) for thread in threads] == [1, 1]
    assert agents.new_starts() == ["a"]


def test_a_watch_syncs_outlasts_errors_and_ends_when_the_pull_request_is_closed(run, github, reviews, agents, tmp_path):
    said, endings = [], []
    watch = threading.Thread(target=lambda: endings.append(run.revise(watch=True, say=said.append).ending), daemon=True)
    watch.start()
    try:
        wait_until(lambda: any(line.startswith("Waiting for") for line in said))
        github.next_responses += [Response({"message": "Bad Gateway"}, 502)] * 2
        base = push_to(github, "main", {"moved.txt": "moved\n"}, tmp_path)
        wait_until(lambda: base in github.origin.git("rev-list", "feature"))
        assert any("Bad Gateway" in line for line in said)
        assert agents.new_starts() == []

        agents.will("sync-2", "exit 1")
        push_to(github, "main", {"a.py": "in conflict\n"}, tmp_path)
        wait_until(lambda: any(line.startswith("It does not sync until sync-2") for line in said))
        assert agents.new_starts() == ["sync-2"]
    finally:
        github.close_pull(github.pulls[0])
        watch.join(60)
    assert (endings, agents.new_starts()) == (["closed"], [])


def test_a_watch_ends_after_its_rounds(run, reviews, agents):
    def stay_red(line):
        if line.startswith("Waiting for"):
            reviews.check("tests", log="a.py:1: error")

    agents.will("a", "sed -i 1s/$/x/ a.py")
    revision = run.revise(watch=True, rounds=2, say=stay_red)
    assert (revision.ending, agents.new_starts()) == ("rounds", ["a", "a"])


def test_a_watch_ends_when_the_budget_is_spent(fleet, repo, reviews):
    work = agent("date +%N > a.py", id="a")
    work["agent"]["script"]["steps"][-1]["cost_usd"] = 0.6
    run = fleet.submit(repo, work, pr=True, budget=1)
    run.wait(60)
    reviews.thread("a.py", 1, "Again.")
    revision = run.revise(watch=True)
    assert (revision.ending, revision.rounds, revision.exit_status) == ("budget_spent", 1, 1)

    reviews.thread("a.py", 1, "And again.")
    revision = run.revise()
    assert (revision.ending, revision.given) == ("budget_spent", [])


def test_bad_input_is_refused(fleet, repo):
    run = fleet.submit(repo, agent("touch a.py"))
    run.wait(60)
    for options, problem in [
        ({}, "has no pull request"),
        ({"watch": True, "detach": True}, "Choose one"),
        ({"watch": True, "rounds": 0}, "at least 1"),
        ({"rounds": 2}, "is for --watch"),
    ]:
        with pytest.raises(InputError, match=problem):
            run.revise(**options)
