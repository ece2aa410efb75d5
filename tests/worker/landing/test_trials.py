"""Trials on real workers: who runs them, how many at once, and what flakes, collisions and hangs cost."""

from harness import agent, executable, states, wait_for, wait_for_state
from inspan.views.metrics import exposition
from inspan.views.report.report import Report
from waiting import wait_until


def all_have_begun(tmp_path, count):
    up = tmp_path / "up"
    return f"echo >> {up}; until [ $(wc -l < {up}) -ge {count} ]; do sleep 0.02; done"


def test_any_worker_lands_work_whose_own_worker_has_left_and_autoscalers_see_it(cluster, repo, tmp_path):
    leaver = cluster.start_worker("mock", INSPAN_LEASE="3")
    gate = f"if [ -e a ]; then echo testing; {wait_for(tmp_path / 'go')}; fi"
    run = cluster.submit(repo, agent("touch a", id="a"), verify=gate)
    wait_until(lambda: "testing\n" in [it.text for it in run.events(follow=False) if it.is_about("a")])
    assert f"runs on {leaver.name}" in run.status()["a"].reason
    wait_until(lambda: cluster.fleet.workers()[0].trials == 1)
    cluster.fleet.drain(leaver.name)
    assert b'inspan_demand{backend="mock"} 1.0' in exposition(cluster.fleet.ledger)
    (tmp_path / "go").touch()
    cluster.start_worker("cli")
    assert [(it.verified, it.attempts) for it in run.wait().workstreams] == [(True, 1)]


def test_agents_in_every_slot_do_not_keep_finished_work_from_landing(cluster, repo, tmp_path):
    cluster.start_worker("mock", slots=1)
    hog = agent(wait_for(tmp_path / "go"), "touch b", id="b")
    run = cluster.submit(repo, agent("touch a", id="a", priority=1), hog, verify="true")
    assert wait_for_state(run, "a", "done").verified
    (tmp_path / "go").touch()
    assert run.wait().state == "done"


def test_a_worker_that_lacks_the_gates_program_leaves_it_to_one_that_has_it(cluster, repo, tmp_path):
    executable(tmp_path / "bin/checker", "true")
    cluster.start_worker("cli")
    run = cluster.submit(repo, agent("touch a", id="a"), verify="checker")
    wait_until(lambda: run.record.awaited_backends() == {"mock"})
    cluster.start_worker("mock", PATH=f"{tmp_path}/bin:/usr/bin:/bin")
    assert run.wait()["a"].verified


def test_gate_slots_hold_over_branches_and_for_work_with_nothing_to_land(fleet, repo, tmp_path):
    # A gate run that is no longer needed is killed, and that has to free the lock.
    gate = f"flock -n {tmp_path}/taken sleep 0.1 || echo >> {tmp_path}/overlaps"
    coders = agent("touch $INSPAN_WORKSTREAM", id="w{each}", each=[1, 2], branch="b{each}")
    result = fleet.run(
        repo, coders, agent(id="a{each}", each=[1, 2], expect="answer", verify=gate), verify=gate, gate_slots=1
    )
    assert result.state == "done"
    assert not (tmp_path / "overlaps").exists()


def test_a_flake_costs_no_agent_and_is_an_incident_that_ranks_for_review(fleet, repo, tmp_path):
    gate = f"if [ -e a ] && mkdir {tmp_path}/flaked; then echo 'FAILED test_clock'; exit 1; fi"
    run = fleet.submit(repo, agent("touch a", id="a"), agent("seq 500 > b", id="b", needs="a"), verify=gate)
    result = run.wait()["a"]
    assert (result.verified, result.attempts, result.incident_codes) == (True, 1, ["flaky"])
    report = Report.of(run)
    assert report.review[0].workstream == "a"
    assert [past.gate_run.output for past in report.red_gates["a"]] == ["FAILED test_clock\n"]


def test_a_flake_in_the_gate_of_an_answer_costs_no_agent_either(fleet, repo, tmp_path):
    result = fleet.run(repo, agent(id="a", expect="answer", verify=f"! mkdir {tmp_path}/flaked"))["a"]
    assert (result.state, result.attempts, result.incident_codes) == ("done", 1, ["flaky"])


def test_gates_that_share_a_database_send_no_work_back(fleet, repo, tmp_path):
    gate = f"flock -n {tmp_path}/database sleep 0.4"
    work = agent(
        all_have_begun(tmp_path, 5),
        "sleep 0.${INSPAN_WORKSTREAM#w}; touch $INSPAN_WORKSTREAM",
        id="w{each}",
        each=[1, 2, 3, 4, 5],
    )
    run = fleet.submit(repo, work, verify=gate)
    assert [(it.verified, it.attempts) for it in run.wait().workstreams] == [(True, 1)] * 5


def test_a_hanging_gate_is_waited_out_once_and_the_rest_lands(fleet, repo, tmp_path):
    gate = f"if [ -e w3 ]; then sleep 5 && echo >> {tmp_path}/waited; sleep 600; fi"
    first = agent("touch first", id="first")
    work = agent(
        all_have_begun(tmp_path, 4),
        "touch $INSPAN_WORKSTREAM",
        id="w{each}",
        each=[1, 2, 3, 4],
        needs="first",
        attempts=1,
    )
    result = fleet.run(repo, first, work, verify=gate, gate_timeout=6, gate_slots=1)
    assert [(it.id, it.reason_code) for it in result.workstreams if not it.verified] == [("w3", "gate_timed_out")]
    assert (tmp_path / "waited").read_text() == "\n"


def test_a_retry_after_a_cancel_only_lands(fleet, repo, tmp_path):
    run = fleet.submit(
        repo, agent("touch $INSPAN_WORKSTREAM", id="{each}", each=["a", "b"]), verify=wait_for(tmp_path / "go")
    )
    wait_until(lambda: set(states(run.status()).values()) == {"landing"})
    run.cancel()
    (tmp_path / "go").touch()
    run.retry()
    assert [(it.verified, it.attempts) for it in run.wait().workstreams] == [(True, 1)] * 2


def test_additions_at_one_place_land_without_an_agent_and_are_named(fleet, repo, tmp_path):
    repo.commit({"CHANGES": "Unreleased\n"})
    work = agent(
        all_have_begun(tmp_path, 3), "echo - Mend $INSPAN_WORKSTREAM. >> CHANGES", id="{each}", each=["a", "b", "c"]
    )
    result = fleet.run(repo, work, verify="test -s CHANGES", branch="out")
    assert [it.attempts for it in result.workstreams] == [1, 1, 1]
    assert sorted(it.merged_by_rule for it in result.workstreams) == [[], ["CHANGES"], ["CHANGES"]]
    assert len(repo.show("out", "CHANGES").splitlines()) == 4


def test_repairs_of_different_files_run_together(fleet, repo, tmp_path):
    repo.commit({"x": "old\n", "y": "old\n"})
    meet = f"if [ $INSPAN_ATTEMPT = 1 ]; then {all_have_begun(tmp_path, 4)}; else {all_have_begun(tmp_path, 6)}; fi"
    pairs = [agent(meet, f"echo $INSPAN_WORKSTREAM > {name}", id=name + "{each}", each=[1, 2]) for name in "xy"]
    assert sorted(it.attempts for it in fleet.run(repo, *pairs).workstreams) == [1, 1, 2, 2]


def test_newer_work_on_the_same_file_waits_for_a_slow_repair_and_says_so(fleet, repo, tmp_path):
    repo.commit({"shared": "old\n"})
    pause = f"touch {tmp_path}/slow-$INSPAN_ATTEMPT; {wait_for(tmp_path / 'go-$INSPAN_ATTEMPT')}"
    run = fleet.submit(
        repo,
        agent(pause, "echo slow > shared", id="slow"),
        agent(wait_for(tmp_path / "slow-1"), "echo a > shared", id="a"),
        agent(f"touch {tmp_path}/go-1", wait_for(tmp_path / "slow-2"), "echo b > shared", id="b", needs="a"),
        agent(wait_for(tmp_path / "slow-2"), "touch other", id="other"),
    )
    wait_for_state(run, "other", "done")
    wait_until(lambda: run.status()["b"].reason == "it waits for slow, which mends a conflict in shared")
    (tmp_path / "go-2").touch()
    assert run.wait()["slow"].attempts == 2


def test_work_that_breaks_a_neighbours_own_gate_does_not_land_after_it(fleet, repo, tmp_path):
    slow = f"touch {tmp_path}/tried; {wait_for(tmp_path / 'both')}"
    keeper = agent("touch b", id="b", verify=f"if [ -e a ]; then touch {tmp_path}/both; exit 1; fi; {slow}")
    breaker = agent(wait_for(tmp_path / "tried"), "touch a", id="a", attempts=1)
    run = fleet.submit(repo, keeper, breaker, verify="true")
    assert states(run.wait()) == {"b": "done", "a": "failed"}


def test_a_database_that_goes_down_is_not_blamed_on_the_agents(fleet, repo, tmp_path):
    later = agent(
        f"touch {tmp_path}/down $INSPAN_WORKSTREAM", all_have_begun(tmp_path, 3), id="{each}", each=list("abc")
    )
    gate = f"! ls {tmp_path}/down"
    result = fleet.run(repo, agent("touch first", id="first"), later | {"needs": "first"}, verify=gate)
    assert [(it.reason_code, it.attempts) for it in result.workstreams[1:]] == [("gate_red_on_base", 1)] * 3


def test_the_gates_of_two_runs_on_one_repository_do_not_get_work_sent_back(fleet, repo, tmp_path):
    gate = f"flock -n {tmp_path}/port sleep 0.5"
    runs = [fleet.submit(repo, agent("touch a", id="a"), verify=gate, branch=name) for name in ("one", "two")]
    assert [(run.wait()["a"].verified, run.status()["a"].attempts) for run in runs] == [(True, 1)] * 2
