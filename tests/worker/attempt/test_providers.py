"""Rate limits, refused logins, budgets and hand-overs, with the real SDKs against the scripted model."""

import re

import psutil
import pytest

import runtimes
from harness import agent, executable, states, wait_for, wait_for_state
from inspan_core.ledger.ledger import key
from waiting import is_alive, wait_until

pytestmark = pytest.mark.xdist_group("real-agents")


def calls(model, task):
    return [request for request in model.requests if task in request.prompt]


def costing(*costs, **fields):
    steps = [{"shell": "echo x >> $INSPAN_WORKSTREAM", "cost_usd": cost} for cost in costs]
    return {"task": "x", "backend": "mock", "agent": {"script": [*steps, {"say": "Done."}]}, **fields}


@pytest.mark.parametrize("backend", runtimes.SDKS)
def test_a_rate_limit_pauses_the_backend_and_the_work_goes_on_with_the_next(sdks, model, repo, backend):
    task = f"Be limited on {backend}."
    model.add(task, [{"shell": "touch first"}, {"error": 429, "retry_after_s": 3600}])
    other = executable(repo.path.with_name("other"), "test -e first && touch second")
    try:
        work = {"id": "a", "task": task, "backend": [backend, "cli"], "agent_binary": other, "attempts": 1}
        result = sdks.run(repo, work)["a"]
        assert (result.state, result.backend) == ("done", "cli") and repo.files(result.commit) >= {"first", "second"}
        assert "rate-limited" in result.incidents[0] and result.incidents[1] == f"it moved from {backend} to cli"
        waiting = sdks.submit("none", {"id": "b", "task": task, "backend": backend})
        wait_until(lambda: f"it waits for the rate limit of {backend} to end" in (waiting.status()["b"].reason or ""))
        assert waiting.cancel()["b"].attempts == 0
    finally:
        sdks.redis.client.delete(key("pauses"))


def test_a_paused_backend_frees_its_slot_and_resumes_uncharged_at_the_reset(cluster, repo, tmp_path):
    cluster.start_worker("mock", "cli", slots=1)
    script = [{"shell": "echo one >> a"}, {"error": 429, "retry_after_s": 2}, {"shell": "echo two >> a"}, {"say": "ok"}]
    limited = {"id": "a", "task": "x", "backend": "mock", "attempts": 1, "agent": {"script": script}}
    other = {"id": "b", "task": "x", "agent_binary": executable(tmp_path / "agent", "touch b")}
    run = cluster.submit(repo, limited, other | {"needs": "first"}, agent(id="first", expect="any"))
    result = run.wait()
    assert (result.state, repo.show(result["a"].commit, "a")) == ("done", "one\ntwo")
    paused, resumed = [it.at for it in run.events() if it.workstream == "a" and it.state in ("ready", "running")][-2:]
    assert resumed - paused >= 2


def test_an_outage_charges_no_attempt_has_its_date_in_status_and_ends_at_a_retry(cluster):
    cluster.start_worker("mock")
    options = {"script": [{"error": 529}, {"say": "Back."}], "retries": 0}
    run = cluster.submit("none", {"id": "a", "task": "x", "backend": "mock", "attempts": 1, "agent": options})
    waiting = wait_until(lambda: (found := run.status()["a"]).reason_code == "outage" and found)
    assert re.search(r"tried again at \d{4}-\d\d-\d\d \d\d:", waiting.reason)
    assert run.retry() == 1
    assert run.wait(10)["a"].answer == "Back."


def test_a_local_run_that_is_out_of_money_at_one_provider_ends_and_its_work_at_another_is_done(user, model):
    model.add("Pay Anthropic.", [{"error": "no_credit"}])
    model.add("Pay OpenAI.", [{"say": "Paid."}])
    work = {"backend": "microsoft", "repo": "none"}
    broke = work | {"task": "Pay Anthropic.", "model": "anthropic/claude-sonnet-4-6", "each": [1, 2], "priority": 1}
    job = user.job(broke, work | {"task": "Pay OpenAI."})
    result = user.json("run", job, "--slots", "1", status=3, **runtimes.environ(model, user.env["HOME"]))
    assert [it["state"] for it in result["workstreams"]] == ["failed", "failed", "done"]
    assert "out of money" in result["workstreams"][1]["reason"]
    assert len(calls(model, "Pay Anthropic.")) == 1


def test_a_worker_whose_login_is_refused_leaves_the_work_to_one_whose_login_works(cluster, model, tmp_path):
    model.add("Log in.", [{"error": 401}, {"say": "In."}])
    env = runtimes.environ(model, tmp_path / "home")
    refused = cluster.start_worker("microsoft", "mock", **env)
    run = cluster.submit("none", {"id": "a", "task": "Log in.", "backend": "microsoft", "attempts": 1})
    wait_until(lambda: "whose login works" in (run.status()["a"].reason or ""))
    [info] = cluster.fleet.workers()
    assert list(info.working_logins) == ["mock"] and "login was refused" in info.refusals["microsoft"]
    assert cluster.run("none", agent()).state == "done"
    cluster.start_worker("microsoft", **env)
    result = run.wait()["a"]
    assert (result.answer, result.attempts) == ("In.", 2) and result.worker != refused.name


def test_a_local_run_whose_login_is_refused_fails_over_or_fails_with_the_cause(user, model):
    model.add("Be refused.", [{"error": 401}])
    work = {"task": "Be refused.", "backend": "microsoft", "repo": "none"}
    job = user.job(work | {"each": [1, 2, 3]}, work | {"id": "spare", "backend": ["microsoft", "mock"]})
    result = user.json("run", job, "--slots", "1", status=3, **runtimes.environ(model, user.env["HOME"]))
    assert [it["state"] for it in result["workstreams"]] == ["failed"] * 3 + ["done"]
    assert all("login was refused" in it["reason"] for it in result["workstreams"][:3])
    assert len(calls(model, "Be refused.")) == 1


@pytest.mark.parametrize("backend", runtimes.SDKS)
def test_a_budget_is_overshot_by_at_most_one_call_and_retry_goes_on(sdks, model, repo, backend):
    task = f"Spend on {backend}."
    model.add(task, [*({"shell": f"touch {number}; sleep 0.2"} for number in range(6)), {"say": "Done."}])
    run = sdks.submit(repo, {"id": "a", "task": task, "backend": backend}, budget=0.004)
    result = run.wait()
    made = len(calls(model, task))
    assert "budget of $0.004 is spent" in result["a"].reason and result["a"].tokens == made * 1100
    assert result.cost_usd * (made - 1) / made < 0.004 <= result.cost_usd
    run.retry(budget=5)
    assert run.wait().state == "done" and len(calls(model, task)) <= 8


def test_budgets_count_over_attempts_and_a_spent_one_starts_nothing(fleet, repo):
    red = costing(0.4, id="a", budget=1, verify="false", attempts=9)
    red["agent"]["script"] = {"steps": red["agent"]["script"], "loop": True}
    run = fleet.submit(repo, red, costing(2, id="b", priority=-1, needs="c"), costing(0.1, id="c", max_tokens=1))
    result = run.wait()
    assert (result["a"].attempts, result["a"].cost_usd) == (3, 1.2) and f"retry {run.id} a --budget" in result[
        "a"
    ].reason
    assert "max_tokens" in result["c"].reason

    result = fleet.run(
        "none",
        {"id": "a", "task": "x", "backend": "mock", "agent": {"script": [{"say": "ok", "cost_usd": 2}]}},
        costing(1, id="b", needs="a"),
        budget=1,
    )
    assert states(result) == {"a": "done", "b": "failed"} and result["b"].attempts == 0


def test_a_budget_with_no_price_fails_before_the_first_call_and_names_max_tokens(sdks, model, tmp_path):
    model.add("Unpriced.", [{"say": "Hello."}])
    work = {"task": "Unpriced.", "backend": "mini", "model": "openai/my-own-model"}
    binary = {"task": "x", "agent_binary": executable(tmp_path / "agent", "echo hi")}
    for result in sdks.run("none", work, binary, budget=5).workstreams:
        assert result.state == "failed" and "max_tokens" in result.reason
    assert not calls(model, "Unpriced.")
    result = sdks.run("none", work | {"max_tokens": 10_000}, budget=5)
    assert (result.state, result.cost_usd) == ("done", None)


def test_cost_under_a_subscription_is_labelled(user, model):
    model.add("Subscribe.", [{"say": "Hello."}])
    env = runtimes.environ(model, user.env["HOME"]) | {
        "ANTHROPIC_API_KEY": "",
        "CLAUDE_CODE_OAUTH_TOKEN": "dummy-oauth-token",
    }
    shown = user.inspan("run", user.job({"task": "Subscribe.", "repo": "none"}), **env).stdout
    assert "paid by CLAUDE_CODE_OAUTH_TOKEN" in shown and "API-equivalent" in shown


@pytest.mark.parametrize("backend", runtimes.SDKS)
def test_a_question_and_its_answer_pass_through_the_same_conversation(sdks, model, backend):
    task = f"Ask on {backend}."
    model.add(task, [{"tool": "ask_user", "arguments": {"question": "Which colour?"}}, {"say": "Thanks."}])
    run = sdks.submit("none", {"id": "a", "task": task, "backend": backend})
    assert wait_for_state(run, "a", "asking").reason == "Which colour?"
    run.tell("a", "Ultramarine.")
    assert run.wait()["a"].answer == "Thanks." and "Ultramarine." in calls(model, task)[-1].text
    assert len(calls(model, task)) == 2


def test_another_worker_goes_on_after_a_crash_without_paying_for_finished_turns(cluster, model, repo, tmp_path):
    for backend in runtimes.SDKS:
        stall = f"[ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'never')}; }}"
        steps = [
            {"shell": f"echo one >> {backend}; echo first-result"},
            {"shell": stall},
            {"shell": f"echo two >> {backend}"},
        ]
        model.add(f"Crash on {backend}.", [*steps, {"say": "Done."}])
    quick = {"INSPAN_LEASE": "5", "INSPAN_CHECKPOINT": "0.3"}
    doomed = cluster.start_worker(*runtimes.SDKS, **runtimes.environ(model, tmp_path / "first"), **quick)
    run = cluster.submit(repo, *({"id": it, "task": f"Crash on {it}.", "backend": it} for it in runtimes.SDKS))

    def is_saved(name):
        """Claude notes that a call has started before it writes the messages that it would resume from."""
        saved = run.record.blobs.conversation(name) or b""
        return any(b"/never" in line and b'"call-started"' not in line for line in saved.splitlines())

    wait_until(lambda: all(map(is_saved, runtimes.SDKS)))
    family = psutil.Process(doomed.pid).children(recursive=True)
    doomed.kill()
    wait_until(lambda: not any(is_alive(process.pid) for process in family))
    before = {backend: len(calls(model, f"Crash on {backend}.")) for backend in runtimes.SDKS}
    cluster.start_worker(*runtimes.SDKS, **runtimes.environ(model, tmp_path / "second"), **quick)
    result = run.wait()
    for backend in runtimes.SDKS:
        assert repo.show(result[backend].branch, backend) == "one\ntwo"
        requests = calls(model, f"Crash on {backend}.")
        assert len(requests) - before[backend] == 2 and "first-result" in requests[-1].text, backend
