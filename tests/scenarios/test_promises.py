"""What the docs promise in so many words, page by page, where no test of a feature tries it."""

import os
import stat

import psutil
import pytest

from harness import agent, executable, log_of, states, wait_for, wait_for_state
from inspan import Fleet, InputError
from waiting import is_alive, pid_in, wait_until


@pytest.fixture
def remote(user, fleet):
    user.env["INSPAN_URL"] = fleet.url
    return user


# guarantees.md


def test_a_cancel_and_a_retry_do_not_land_what_has_landed_again(fleet, repo, tmp_path):
    slow = agent(wait_for(tmp_path / "go"), "touch b", id="b")
    run = fleet.submit(repo, agent("echo line >> a", id="a"), slow, branch="work")
    wait_for_state(run, "a", "done")
    run.cancel()
    (tmp_path / "go").touch()
    run.retry()
    assert states(run.wait()) == {"a": "done", "b": "done"}
    assert repo.show("work", "a") == "line"
    assert len(repo.subjects("main..work")) == 2


def test_a_drained_worker_hands_over_without_using_up_an_attempt(cluster, repo, tmp_path):
    first = cluster.start_worker("mock")
    work = f"if [ -e half ]; then touch whole; else touch half; echo $$ > {tmp_path}/pid; exec sleep 600; fi"
    binary = executable(tmp_path / "agent", work)
    run = cluster.submit(repo, agent(str(binary), str(binary), id="a", attempts=1), branch="work")
    shell = pid_in(tmp_path / "pid")
    cluster.fleet.drain(first.name)
    assert first.wait(30) == 0
    assert not is_alive(shell)
    cluster.start_worker("mock")
    assert run.wait()["a"].state == "done"
    assert repo.files("work") >= {"half", "whole"}


# landing.md


def test_a_gate_is_run_at_landing_on_exactly_the_commit_and_in_another_workspace(fleet, repo, tmp_path):
    gate = f'echo "$PWD $(git rev-parse HEAD) [$(git status --porcelain --ignored)]" > {tmp_path}/gated'
    result = fleet.run(repo, agent(f"pwd > {tmp_path}/worked; touch a stray.log", id="a"), verify=gate)["a"]
    folder, commit, changes = (tmp_path / "gated").read_text().split()
    assert (commit, changes) == (result.verified_commit, "[]")
    assert folder != (tmp_path / "worked").read_text().strip()


def test_a_virtual_environment_is_not_work_and_its_programs_go_first(fleet, repo):
    setup = "mkdir -p .venv/bin; printf '#!/bin/sh\\necho ours' > .venv/bin/date; chmod +x .venv/bin/date"
    work = agent("date > seen; touch .venv/added", id="a")
    result = fleet.run(repo, work, branch="work", workspace={"setup": setup}, verify='test "$(date)" = ours')
    assert result["a"].verified
    assert repo.files("work") - repo.files("main") == {"seen"}
    assert repo.show("work", "seen") == "ours"


def test_inspan_is_the_author_where_git_knows_no_name(fleet, repo):
    repo.git("config", "--remove-section", "user")
    fleet.run(repo, agent("touch a"), branch="work")
    assert repo.git("log", "-1", "--format=%an", "work") == "inspan"


def test_a_push_never_forces(fleet, repo, origin):
    run = fleet.submit(repo, agent("touch a"), branch="work", push=True)
    theirs = repo.commit({"theirs": "x"})
    repo.git("push", "-q", "origin", "HEAD:refs/heads/work")
    result = run.wait()
    assert origin.git("rev-parse", "work") == theirs
    assert result.exit_status == 1
    assert "a" in repo.files("work")


def test_a_cancelled_run_is_delivered_but_not_pushed(fleet, repo, origin):
    run = fleet.submit(repo, agent("touch a", id="a"), agent("sleep 600", id="b"), branch="work", push=True)
    wait_for_state(run, "a", "done")
    run.cancel()
    assert run.wait().state == "cancelled"
    assert "a" in repo.files("work")
    assert origin.branches() == {"main"}


def test_the_branch_of_a_url_goes_to_the_current_repository_if_that_is_a_clone_of_it(remote, repo, tmp_path):
    remote.repo = repo.clone(tmp_path / "clone")
    remote.inspan("run", remote.job(agent("touch a"), repo=f"file://{repo.path}", branch="work"))
    assert "a" in remote.repo.files("work")
    assert repo.branches() == {"main"}


# commands.md


def test_work_that_failed_can_be_read_and_fetched_onto_a_named_branch(remote, repo):
    work = agent("echo unfinished > a", id="a", verify="test ! -e a", attempts=1)
    result = remote.json("run", remote.job(work), status=1)
    assert "+unfinished" in remote.inspan("diff", result["run"], "a").stdout
    remote.inspan("fetch", result["run"], "a", "--branch", "rescued")
    assert repo.show("rescued", "a") == "unfinished"


def test_json_has_every_documented_field_and_nothing_else_goes_to_stdout(remote, repo):
    repo.write({"README.md": "An uncommitted change, which gets a notice."})
    result = remote.json("run", remote.job(agent("touch a")))
    assert result.keys() >= {"run", "state", "cost_usd", "known_cost_usd", "branches", "workstreams"}
    documented = """id title backend repo branch needs gates state reason attempts commit verified verified_commit
        kept_commit answer output facts cost_usd tokens api_equivalent incidents doing worker started_at ended_at"""
    assert result["workstreams"][0].keys() >= set(documented.split())


def test_with_a_url_that_does_not_answer_nothing_is_started_and_the_exit_is_3(user, tmp_path):
    refusal = user.inspan("run", user.job(agent("touch a")), status=3, INSPAN_URL=f"unix://{tmp_path}/missing.sock")
    assert "Cannot use Redis" in refusal.stderr
    assert not (tmp_path / "inspan" / "redis").exists()


# jobs.md


def test_the_base_is_pinned_at_submit(fleet, repo, tmp_path):
    base = repo.git("rev-parse", "main")
    later = agent("ls > seen", id="later", needs="first")
    first = agent(wait_for(tmp_path / "go"), id="first", expect="answer")
    run = fleet.submit(repo, first, later, branch="work")
    repo.commit({"newer": "x"})
    (tmp_path / "go").touch()
    run.wait()
    assert repo.git("rev-parse", "work~") == base
    assert "newer" not in repo.show("work", "seen")


def test_a_copied_file_is_read_again_at_a_retry_and_never_committed(fleet, repo):
    repo.write({"settings.local": "wrong"})
    work = agent("cp settings.local seen", id="a", verify="grep right seen", attempts=1)
    run = fleet.submit(repo, work, branch="work", workspace={"copy": ["settings.local"]})
    assert run.wait()["a"].state == "failed"
    repo.write({"settings.local": "right"})
    run.retry()
    assert run.wait()["a"].verified
    assert repo.files("work") - repo.files("main") == {"seen"}


def test_a_copy_past_the_limit_is_refused(fleet, repo):
    (repo.path / "large.log").write_bytes(os.urandom(34 * 2**20))
    with pytest.raises(InputError, match="32 MB"):
        fleet.submit(repo, agent("touch a"), workspace={"copy": ["large.log"]})


def test_a_gate_that_hangs_is_ended_by_the_timeout_and_verifies_nothing(fleet, repo, tmp_path):
    gate = f"if [ -e a ]; then echo $$ > {tmp_path}/pid; exec sleep 600; fi"
    result = fleet.run(repo, agent("touch a", id="a", verify=gate, timeout=5, attempts=1))["a"]
    assert (result.state, result.verified) == ("failed", False)
    assert result.kept_commit
    wait_until(lambda: not is_alive(pid_in(tmp_path / "pid")))


def test_an_answer_past_the_limit_is_cut(fleet):
    result = fleet.run("none", agent(id="a", say="word " * 60_000))["a"]
    assert result.state == "done"
    assert 255_000 < len(result.answer) <= 256_000


def test_facts_past_the_limit_are_left_out_with_a_warning(fleet, tmp_path):
    work = agent('seq -f "Fact number %g." 1005 >> "$INSPAN_FACTS"', id="a", memory=tmp_path.name)
    run = fleet.submit("none", work)
    assert len(run.wait()["a"].facts) == 1000
    assert any("fact" in warning.lower() for warning in log_of(run, "warning"))


# security.md


def test_the_private_redis_has_only_a_socket_in_a_folder_that_is_closed_to_others(user, tmp_path):
    fleet = Fleet(home=tmp_path / "inspan")
    server = psutil.Process(fleet.ledger.redis.info()["process_id"])
    assert server.net_connections("inet") == []
    assert stat.S_IMODE(fleet.local.socket.parent.stat().st_mode) == 0o700


def test_a_private_redis_in_a_folder_that_is_open_to_others_is_refused(user, tmp_path):
    folder = tmp_path / "inspan" / "redis"
    if Fleet(home=folder.parent).local.socket.parent != folder:
        pytest.skip("the path is too long for a socket")
    folder.mkdir(parents=True)
    folder.chmod(0o755)
    assert "mode 700" in user.inspan("workers", status=3).stderr


def test_neither_setup_nor_a_gate_sees_the_redis_url_or_the_workers_secrets(fleet, repo, tmp_path):
    setup, gate = (f"env >> {tmp_path}/{name}" for name in ("setup", "gate"))
    assert fleet.run(repo, agent("touch a", id="a"), verify=gate, workspace={"setup": setup})["a"].verified
    for name in ("setup", "gate"):
        seen = (tmp_path / name).read_text()
        assert fleet.url not in seen
        assert "not-for-agents" not in seen


def test_a_secret_in_a_copied_file_is_masked(fleet, repo):
    repo.write({".env": "SERVICE_TOKEN=copied-0123456789\n"})
    run = fleet.submit(repo, agent("cat .env; touch a", id="a"), verify="cat .env", workspace={"copy": [".env"]})
    run.wait()
    log = "".join(event.text for event in run.events(follow=False))
    assert "SERVICE_TOKEN=***" in log
    assert "copied-0123456789" not in log


def test_a_link_that_an_agent_makes_lands_as_a_link_and_is_not_followed(fleet, repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "private").write_text("not given")
    fleet.run(repo, agent(f"ln -s {tmp_path}/outside folder; ln -s {tmp_path}/outside/private file"), branch="work")
    assert repo.files("work") - repo.files("main") == {"folder", "file"}
    assert repo.show("work", "file") == f"{tmp_path}/outside/private"
