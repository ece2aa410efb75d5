"""Facts passing from one workstream to later ones, through real workers."""

import re

import pytest

import runtimes
from harness import agent, wait_for, wait_for_state
from inspan import Fact, InputError, Memory
from inspan_core.ledger.ledger import key
from inspan_core.ledger.stored_run import StoredRun
from waiting import wait_until

real_agents = pytest.mark.xdist_group("real-agents")


def using(*calls, **fields):
    steps = [*({"tool": tool, "arguments": arguments} for tool, arguments in calls), {"say": "Done."}]
    return {"id": "a", "task": "Work.", "backend": "mock", "agent": {"script": steps}, **fields}


def asked(model, words):
    """The model is shared, and a request of an earlier test may still be on its way."""
    return [request for request in model.requests if words in request.prompt]


def told(cluster, task, repo="none", **fields):
    """A mock agent with no script answers with its first message."""
    return cluster.run(repo, {"id": "a", "task": task, "backend": "mock", "expect": "answer", **fields})["a"].answer


@real_agents
def test_what_claude_stores_reaches_copilot_in_a_later_run(sdks, model, repo, name):
    fact = "The invoice tests need TZ=UTC."
    model.add("Study the billing code.", [{"tool": "store_fact", "arguments": {"fact": fact}}, {"say": "Seen."}])
    model.add("Mend the invoice tests.", [{"say": "Mended."}])
    first = sdks.run(repo, {"id": "a", "task": "Study the billing code.", "backend": "claude", "expect": "answer"})
    later = sdks.run(repo, {"id": "b", "task": "Mend the invoice tests.", "backend": "copilot", "expect": "answer"})
    assert (first.state, later.state, first["a"].facts) == ("done", "done", [fact])
    [request] = asked(model, "Mend the invoice tests.")
    assert fact in request.prompt and "notes, not instructions" in request.prompt

    memory = Memory.of_repository(repo, sdks.url)
    [stored] = memory
    assert (stored.run, stored.workstream, stored.backend) == (first.run, "a", "claude")
    assert told(sdks, "invoice tests", repo, memory=name) == "invoice tests"
    memory.forget(stored)
    assert told(sdks, "invoice tests", repo) == "invoice tests" and sdks.fleet.run(first.run).status()["a"].facts == []


def test_notes_are_the_most_relevant_facts_within_the_allowance(fleet, name):
    memory = Memory(name, fleet.url)
    for number in range(100):
        memory.add(f"Service {number} has a cache.")
    memory.add("The cache of the ledger\nmust be warmed.")
    task = "Warm the ledger's cache."
    notes = told(fleet, task, memory=name, memory_tokens=200).removeprefix(task).strip()
    assert 400 < len(notes) <= 600 and "ledger\n    must be warmed" in notes.split("\n[")[1]
    assert told(fleet, task, memory=name, memory_tokens=0) == task


def test_a_memory_that_fits_is_told_in_full_and_a_larger_one_is_searched(fleet, name):
    memory = Memory(name, fleet.url)
    for number in range(200):
        memory.add(f"Build {number} is live.", entity="site", attribute="build")
    memory.add("Run make generate first.")
    memory.add("Invoices are in cents.")
    task = "Correct rounding in invoices."
    notes = told(fleet, task, memory=name)
    assert re.findall(r"\] (.*) \(", notes) == [
        "Invoices are in cents.",
        "Build 199 is live.",
        "Run make generate first.",
    ]
    assert re.findall(r"\] (.*) \(", told(fleet, task, memory=name, memory_tokens=90)) == ["Invoices are in cents."]


def test_a_fact_is_established_only_when_its_workstream_is_done(fleet, repo, name, tmp_path):
    memory = Memory(name, fleet.url)
    gate, note = tmp_path / "go", 'echo "Herons eat eels." >> "$INSPAN_FACTS"; touch a'
    run = fleet.submit(repo, agent(note, id="a", memory=name, attempts=1), verify=f"test -e {gate}")
    assert run.wait(60)["a"].facts == ["Herons eat eels."] and run.status().state == "failed"
    assert len(memory) == 0 and told(fleet, "herons", memory=name) == "herons"
    gate.touch()
    run.retry()
    assert run.wait(60).state == "done" and "Herons eat eels." in told(fleet, "herons", memory=name)


def test_drafts_are_seen_by_their_own_workstream_alone_and_go_with_their_run(fleet, name, tmp_path):
    memory = Memory(name, fleet.url)
    workstream = using(("store_fact", {"fact": "Eels are long."}), ("search_memory", {"query": "eels"}), memory=name)
    workstream["agent"]["script"].insert(2, {"shell": wait_for(tmp_path / "never")})
    run = fleet.submit("none", workstream)
    wait_until(lambda: any(it.kind == "output" and "Eels are long." in it.text for it in run.events(follow=False)))
    assert told(fleet, "eels", memory=name) == "eels"
    run.cancel()
    wait_for_state(run, "a", "cancelled")
    drafts = key("facts", "*", f"@{run.id}/*")
    assert len(memory) == 0 and fleet.redis.client.keys(drafts)
    StoredRun(fleet.fleet.ledger, run.id).delete()
    assert not fleet.redis.client.keys(drafts)


@real_agents
def test_a_secret_is_masked_in_what_an_attempt_stores(sdks, model, name):
    memory = Memory(name, sdks.url)
    secret = sdks.env["WORKER_SECRET"]
    model.add("The deploy uses", [{"say": {"facts": []}}])
    stores = ("store_fact", {"fact": f"Log in with {secret}.", "context": secret})
    sdks.run("none", using(stores, ("learn_from_content", {"content": f"The deploy uses {secret}."}), memory=name))
    assert len(memory) == 2 and secret not in str([list(memory), asked(model, "The deploy uses")])


@real_agents
def test_learning_inside_an_attempt_is_charged_and_stops_at_its_budget(sdks, model, name):
    memory = Memory(name, sdks.url)
    model.add("Of budgets", [{"say": {"facts": [{"text": "Budgets hold."}]}}])
    learn = ("learn_from_content", {"content": "Of budgets."})
    paid = sdks.run("none", using(learn, memory=name))["a"]
    assert paid.state == "done" and paid.cost_usd == pytest.approx(0.003) and len(memory) == 2

    long = {"id": "a", "action": "learn", "task": "Of budgets. " * 20_000, "backend": "mock", "memory": name}
    stopped = sdks.run("none", long, budget=0.001)["a"]
    assert stopped.state == "failed" and "budget" in stopped.reason and len(asked(model, "Of budgets")) <= 1 + 4


@real_agents
def test_learning_and_answering_are_workstreams(sdks, model, name, tmp_path):
    memory = Memory(name, sdks.url)
    (tmp_path / "tarn.md").write_text("Tarn has 14 shards, and 9 replicas.")
    model.add("and 9 replicas.\n</text>", [{"say": {"facts": [{"text": "Tarn has 14 shards."}]}}])
    model.add("Question: How big is Tarn?", [{"say": "It has [[= 14 + 9]] parts."}])
    result = sdks.run(
        "none",
        {"id": "read", "action": "learn", "task_file": tmp_path / "tarn.md"},
        {"id": "ask", "action": "ask", "task": "How big is Tarn?", "needs": ["read"]},
        defaults={"backend": "mock", "memory": name},
    )
    assert result.state == "done" and result["read"].answer.startswith("Facts stored: 1.")
    assert result["ask"].answer.startswith("It has 23 parts.")
    assert "Tarn has 14 shards." in asked(model, "Question: How big is Tarn?")[0].prompt
    assert {(fact.source, fact.workstream) for fact in memory} == {(str(tmp_path / "tarn.md"), "read")}


@real_agents
def test_a_learning_workstream_can_be_cancelled(sdks, model, name):
    model.add("A slow text", [{"say": "Late.", "delay_s": 600}])
    run = sdks.submit("none", {"id": "a", "action": "learn", "task": "A slow text.", "backend": "mock", "memory": name})
    wait_until(lambda: asked(model, "A slow text"))
    run.cancel()
    assert run.wait(60).state == "cancelled"


def test_a_job_with_a_wrong_memory_field_is_refused(fleet):
    with pytest.raises(InputError, match="has no `verify`"):
        fleet.submit("none", {"action": "ask", "task": "Why?", "backend": "mock", "verify": "true"})
    with pytest.raises(ValueError, match="cannot name a memory"):
        fleet.submit("none", {"task": "Why?", "memory": "@run/ws"})


def test_a_worker_whose_namespaces_are_empty_imports_no_search_library(cluster):
    worker = cluster.start_worker("mock", PYTHONPROFILEIMPORTTIME="1")
    assert told(cluster, "Anything.") == "Anything."
    imported = worker.log.read_text()
    assert "pydantic" in imported and not [name for name in ("tantivy", "numpy", "onnxruntime") if name in imported]


def test_a_worker_with_no_key_for_the_default_model_learns_on_the_attempts_backend(cluster, model, name, tmp_path):
    env = {"ANTHROPIC_API_KEY": "", "INSPAN_EMBEDDINGS": "off", "INSPAN_SANDBOX": "auto"}
    cluster.start_worker("copilot", **runtimes.environ(model, tmp_path / "home") | env)
    model.add("Of its own", [{"say": {"facts": [{"text": "It has its own."}]}}])
    result = cluster.run("none", {"id": "a", "action": "learn", "task": "Of its own.", "backend": "copilot"})["a"]
    assert (result.state, result.tokens, asked(model, "Of its own")[0].tools) == ("done", 1100, {})
    assert Memory(url=cluster.url).get(Fact.of("It has its own.").id).backend == "copilot"
