"""Workstreams through a real worker: order, needs, facts, attempts, timeouts and cancel."""

import asyncio

import pytest

from harness import agent, executable, log_of, states, wait_for, wait_for_state
from inspan import InputError, Job, Workstream
from inspan_core.ledger.ledger import key
from waiting import is_alive, pid_in, wait_until


def echo(id, **fields):
    """A workstream whose answer is its prompt."""
    return {"id": id, "task": f"Task of {id}.", "backend": "mock", "expect": "answer", **fields}


def test_agents_work_side_by_side_and_land_on_one_branch(fleet, repo, tmp_path):
    def meet(me, other):
        return agent(f"touch {tmp_path}/{me}; {wait_for(tmp_path / other)}; echo {me} > {me}.txt", id=me)

    result = fleet.run(repo, meet("a", "b"), meet("b", "a"))
    assert (result.state, result.exit_status) == ("done", 0)
    assert repo.files(f"inspan/{result.run}") >= {"a.txt", "b.txt"}
    assert [(it.verified, it.verified_commit, it.attempts) for it in result.workstreams] == [(False, None, 1)] * 2


def test_a_dependant_sees_the_files_answer_and_facts_of_its_need(fleet, repo):
    script = [
        {"shell": 'echo v2 > schema.sql; echo "Ids are UUIDs." >> "$INSPAN_FACTS"'},
        {"tool": "store_fact", "arguments": {"fact": "Migrations run in order."}},
        {"say": "The schema has a new key."},
    ]
    first = {"id": "schema", "task": "Change it.", "backend": "mock", "agent": {"script": script}}
    result = fleet.run(repo, first, echo("told", needs="schema"), agent("cp schema.sql seen", id="user", needs="sch*"))
    assert result["schema"].facts == ["Migrations run in order.", "Ids are UUIDs."]
    assert all(text in result["told"].answer for text in [*result["schema"].facts, "The schema has a new key."])
    assert repo.show(result["user"].commit, "seen") == "v2"


def test_one_slot_takes_priority_first_then_the_longest_chain(cluster):
    run = cluster.submit(
        "none",
        echo("short"),
        echo("long"),
        echo("tail", needs="long"),
        echo("urgent", priority=5),
        echo("last", priority=-1),
    )
    assert run.status()["short"].reason == "it waits for a mock worker"
    assert run.status()["tail"].reason == "it needs long"
    cluster.start_worker("mock", slots=1)
    started = [event.workstream for event in run.events() if event.state == "running"]
    assert started == ["urgent", "long", "short", "tail", "last"]


def test_a_failure_skips_its_dependants_and_spares_the_rest(fleet, repo):
    broken = {"id": "a", "task": "x", "backend": "mock", "attempts": 2, "agent": {"script": [{"error": 400}]}}
    result = fleet.run(repo, broken, echo("b", needs="a"), echo("c", needs="b"), agent("touch d", id="d"))
    assert states(result) == {"a": "failed", "b": "skipped", "c": "skipped", "d": "done"}
    assert (result["a"].attempts, result["c"].reason, result.exit_status) == (2, "it needs a, which failed", 1)
    assert "d" in repo.files(result["d"].branch)


def test_retry_reruns_only_what_is_not_done_and_passes_the_note(fleet, repo, tmp_path):
    binary = executable(tmp_path / "picky", 'case "$2" in *"use tabs"*) touch b;; *) touch half; exit 1;; esac')
    picky = {"id": "b", "task": "x", "agent_binary": binary, "attempts": 1}
    run = fleet.submit(repo, agent("touch a", id="a"), picky, agent("touch c", id="c", needs="b"))
    assert states(run.wait()) == {"a": "done", "b": "failed", "c": "skipped"}
    assert b"half" in run.diff("b")
    assert run.retry("b", note="use tabs") == 2
    result = run.wait()
    assert [(it.state, it.attempts) for it in result.workstreams] == [("done", 1), ("done", 2), ("done", 1)]
    assert repo.files(result["c"].branch) >= {"a", "half", "b", "c"}


def test_a_timeout_ends_grandchildren_and_keeps_the_work(fleet, repo, tmp_path):
    slow = f"echo half > half.txt; (setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 600' &); sleep 600"
    run = fleet.submit(repo, agent(slow, id="slow", timeout="3s", attempts=1))
    result = run.wait()["slow"]
    assert (result.state, result.reason) == ("failed", "it timed out after 3 s")
    assert not is_alive(pid_in(tmp_path / "pid"))
    assert "inspan/" in run.fetch("slow")
    assert repo.show(f"inspan/{run.id}-slow", "half.txt") == "half"


def test_continue_preserve_flags_a_late_agent_and_lets_it_finish(fleet, repo, tmp_path):
    late = agent(wait_for(tmp_path / "go"), "touch a", id="late", max_runtime=0.1, timeout_policy="continue-preserve")
    run = fleet.submit(repo, late)
    wait_until(lambda: any("left to finish" in text for text in log_of(run, "warning")))
    (tmp_path / "go").touch()
    assert (run.wait().state, run.status()["late"].attempts) == ("done", 1)


def test_a_silent_agent_is_stopped_with_its_last_output(fleet):
    result = fleet.run("none", agent("sleep 600", id="a", idle_timeout=1, attempts=1))
    assert "idle for 1 s" in result["a"].reason and "sleep 600" in result["a"].reason


def test_cancel_stops_one_workstream_and_retry_goes_on_from_its_work(fleet, repo, tmp_path):
    work = f"echo $INSPAN_ATTEMPT >> tries; echo $$ > {tmp_path}/pid; [ $INSPAN_ATTEMPT = 2 ] || sleep 600"
    binary = executable(tmp_path / "agent", work)
    run = fleet.submit(repo, {"id": "a", "task": "x", "agent_binary": binary}, echo("b", needs="a"), echo("c"))
    shell = pid_in(tmp_path / "pid")
    assert run.cancel("a")["a"].state == "cancelled"
    assert not is_alive(shell)
    assert states(run.wait()) == {"a": "cancelled", "b": "skipped", "c": "done"}
    run.retry()
    assert repo.show(run.wait()["a"].commit, "tries") == "1\n2"


def test_cancelling_a_run_cancels_all_that_is_open(fleet):
    run = fleet.submit("none", agent("sleep 600", id="a"), echo("b", needs="a"))
    wait_for_state(run, "a", "running")
    result = run.cancel()
    assert (result.state, states(result)) == ("cancelled", {"a": "cancelled", "b": "cancelled"})


def test_concurrent_attempts_each_see_their_own_binary_and_no_secret(fleet, tmp_path):
    def reporter(me, other):
        body = f"touch {tmp_path}/{me}.up; {wait_for(tmp_path / f'{other}.up')}; sh -c 'sh -c env'"
        return {"id": me, "task": "x", "agent_binary": executable(tmp_path / me, body)}

    result = fleet.run("none", reporter("one", "two"), reporter("two", "one"), workspace={"env": "NODE_ENV"})
    seen = {it.id: dict(line.split("=", 1) for line in it.answer.splitlines()) for it in result.workstreams}
    for name, env in seen.items():
        assert env["AMPLIHACK_AGENT_BINARY"] == str(tmp_path / name)
        assert (env["INSPAN_RUN"], env["INSPAN_WORKSTREAM"], env["INSPAN_ATTEMPT"]) == (result.run, name, "1")
        assert (env["AMPLIHACK_TREE_ID"], env["AMPLIHACK_SESSION_DEPTH"]) == (result.run, "1")
        assert (env["AMPLIHACK_MAX_DEPTH"], env["AMPLIHACK_MAX_SESSIONS"], env["NODE_ENV"]) == ("3", "10", "test")
        assert not {"WORKER_SECRET", "INSPAN_URL", "CLAUDECODE"} & env.keys()
    assert seen["one"]["PORT"] != seen["two"]["PORT"]


def test_the_agent_binary_is_the_first_that_is_set(cluster, monkeypatch):
    def binaries(*workstreams):
        run = cluster.submit("none", *workstreams)
        run.wait()
        return [text.strip() for text in log_of(run, "output")], log_of(run, "warning")

    show = "printenv AMPLIHACK_AGENT_BINARY"
    plain = cluster.start_worker("mock")
    outputs, warnings = binaries(agent(show), agent(show))
    assert (outputs, len(warnings)) == (["claude", "claude"], 1)
    plain.terminate()
    plain.wait()
    cluster.start_worker("mock", AMPLIHACK_AGENT_BINARY="workers")
    assert binaries(agent(show)) == (["workers"], [])
    monkeypatch.setenv("AMPLIHACK_AGENT_BINARY", "submitters")
    assert binaries(agent(show)) == (["submitters"], [])
    assert binaries(agent(show, agent_binary="own")) == (["own"], [])


def test_task_text_reaches_the_agent_as_it_was_written(fleet, repo, tmp_path):
    task = f"--help me\n$(touch {tmp_path}/owned) `touch {tmp_path}/owned` \"quoted\" 'x' $HOME {{x}} \\n é 日本"
    binary = executable(tmp_path / "agent", 'printf %s "$2" > prompt.txt')
    result = fleet.run(repo, {"id": "a", "task": task, "agent_binary": binary})
    assert task in repo.show(result["a"].commit, "prompt.txt")
    assert not (tmp_path / "owned").exists()


def test_what_a_workstream_expects_decides_what_no_change_means(fleet, repo):
    result = fleet.run(
        repo,
        agent("true", id="changes", recipe="default-workflow"),
        agent("touch notes", id="answer", recipe="investigation-workflow", say="It is the cache."),
        agent("true", id="any", expect="any"),
    )
    assert states(result) == {"changes": "failed", "answer": "done", "any": "done"}
    assert "no change" in result["changes"].reason
    assert (result["answer"].answer, repo.branches()) == ("It is the cache.", {"main"})


def test_a_structured_answer_comes_back_as_data(fleet):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    assert fleet.run("none", agent(id="a", say={"count": 3}, output_schema=schema))["a"].output == {"count": 3}


def test_cost_is_summed_and_unknown_cost_is_null(fleet, tmp_path):
    def costing(id, cost_usd):
        return echo(id, agent={"script": [{"say": "ok", "cost_usd": cost_usd}]})

    assert fleet.run("none", costing("a", 0.25), costing("b", 0.5)).cost_usd == 0.75
    silent = {"id": "b", "task": "x", "agent_binary": executable(tmp_path / "agent", "echo ok")}
    result = fleet.run("none", costing("a", 0.25), silent)
    assert (result["b"].cost_usd, result.cost_usd, result.known_cost_usd) == (None, None, 0.25)


def test_a_missing_binary_or_variable_on_the_worker_is_named_at_once(fleet):
    result = fleet.run("none", {"id": "a", "task": "x", "agent_binary": "no-such-agent"})
    assert (result.exit_status, result["a"].attempts) == (3, 1) and "no-such-agent" in result["a"].reason
    assert "NPM_TOKEN" in fleet.run("none", echo("a"), workspace={"env": ["NPM_TOKEN"]})["a"].reason


async def test_the_python_api_works_from_async_code(fleet):
    job = Job(repo="none", workstreams=[Workstream(id="q", each=["x", "y"], task="Say {each}.", backend="mock")])
    runs = await asyncio.gather(fleet.fleet.submit_async(job), fleet.fleet.submit_async(job))
    seen = [event.state async for event in runs[0].events_async() if event.workstream == "q-x" and event.state]
    assert seen == ["ready", "running", "done"]
    assert (await runs[1].wait_async())["q-y"].answer.startswith("Say y.")


def test_a_wait_that_times_out_leaves_the_run_going(fleet):
    run = fleet.submit("none", agent("sleep 600", id="a"))
    with pytest.raises(TimeoutError):
        run.wait(0.1)
    with pytest.raises(InputError, match="has no workstream 'b'"):
        run.cancel("b")
    assert run.status().state == "running"
    run.cancel()


def test_a_busy_backend_leaves_turns_to_the_workers_other_backends(cluster, tmp_path):
    other = {"id": "other", "task": "x", "agent_binary": executable(tmp_path / "agent", "echo hi")}
    run = cluster.submit("none", {"task": "x", "backend": "mock", "each": range(40)}, other)
    cluster.start_worker("mock", "cli", slots=1)
    assert run.wait().state == "done"
    assert "other" in [it.workstream for it in run.events() if it.state == "running"][:10]
    assert not cluster.redis.client.exists(key("celery", "mock"), key("celery", "cli"))
