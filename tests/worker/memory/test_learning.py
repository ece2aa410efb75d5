"""learn_from_content, answer_question and the tools, against the scripted model."""

import json

import pytest

import runtimes
from inspan import AgentError, InputError, Memory, create_agent
from inspan_worker.memory import arithmetic, passages, retrieval

TOOLS = {
    "learn_from_content": {"content": "Herons nest in March, they say."},
    "store_fact": {"context": "birds", "fact": "Herons eat eels.", "confidence": 0.4},
    "search_memory": {"query": "eels", "limit": 1},
    "explain_knowledge": {"topic": "herons", "depth": "brief"},
    "find_knowledge_gaps": {"topic": "herons migration"},
    "verify_fact": {"fact": "Pluto is cold."},
    "get_memory_summary": {},
}
LONG = "\n\n".join(f"Paragraph {n} tells of part{n}. " + "More words follow here. " * 25 for n in range(40))


@pytest.fixture
def model(scripted_model):
    """A model of the test's own, since these tests count all of its requests."""
    return scripted_model


def finding(*facts, summary="A text."):
    return [{"say": {"facts": [{"text": it} if isinstance(it, str) else it for it in facts], "summary": summary}}]


def test_all_of_a_long_text_is_read_in_one_call_a_chunk_and_its_passages_are_kept(make_agent, model, memory):
    model.add("<text>", finding())
    last = {"text": "Part39 came last.", "date": "2024-03", "entity": "part39", "entities": ["Paragraph"]}
    model.add("tells of part39", finding(last))
    learned = make_agent().learn_from_content(LONG, source="long.md")
    assert (learned["facts_extracted"], learned["facts_stored"], learned["passages_stored"]) == (1, 1, 40)
    assert [sum(f"part{n}. " in request.prompt for request in model.requests) for n in range(40)] == [1] * 40
    assert [(request.model, request.tools) for request in model.requests] == [("gpt-4.1-mini", {})] * 4
    assert "\n\n".join(it.text for it in memory if it.kind == "passage").split() == LONG.split()
    [fact] = [it for it in memory if it.kind == "fact"]
    assert (fact.source, str(fact.at.date()), fact.entity) == ("long.md", "2024-03-01", "part39")
    assert "part39" in memory.get(fact.passage).text
    assert memory.forget(fact) == [fact.id, fact.passage] and memory.search("part39") == []


@pytest.mark.parametrize("text", ["x" * 5000, "東京は晴れ。" * 900, "word " * 2000, "    code\n" * 700])
def test_splitting_loses_nothing_but_space(text):
    pieces = list(passages.split(text))
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert max(map(len, pieces)) <= passages.PASSAGE_CHARACTERS


def test_a_model_failure_is_an_error_that_loses_no_text_and_learning_again_finishes(make_agent, model, memory):
    agent = make_agent(retries=0)
    model.add("<text>", finding("An early fact."))
    model.add("tells of part39", [{"error": 500}])
    with pytest.raises(AgentError, match="whole text is stored, with the facts of 3 of its 4 chunks"):
        agent.learn_from_content(LONG)
    assert "part39" in memory.search("part39")[0].text and len(memory) == 41
    model.add("tells of part39", finding("A late fact."))
    agent.learn_from_content(LONG)
    assert len(memory) == 42


def test_a_reply_that_holds_no_facts_is_an_error_and_not_an_empty_result(make_agent, model, memory):
    model.add("", [{"say": "Sure, I can help."}])
    with pytest.raises(AgentError, match="does not fit"):
        make_agent().learn_from_content("Herons eat eels.")
    assert [fact.kind for fact in memory] == ["passage"]


def test_a_later_text_supersedes_an_earlier_one_under_the_names_in_use(make_agent, model, memory):
    agent, about = make_agent(), {"entity": "Sorrel", "attribute": "session store"}
    model.add("in Memcached, we", finding({"text": "Sorrel uses Memcached.", "date": "2099", **about}))
    model.add("to Valkey, we", finding({"text": "Sorrel uses Valkey.", "date": "some day", **about}))
    agent.learn_from_content("Sorrel's sessions are in Memcached, we hear.", at="2025-01-01")
    agent.learn_from_content("Sorrel has moved to Valkey, we hear.", at="2025-06-01")
    assert "Sorrel / session store" in model.requests[1].prompt
    assert [fact.text for fact in memory.search("Memcached")] == ["Sorrel uses Valkey."]
    model.add("Question:", [{"say": "No."}])
    agent.answer_question("Is it Memcached?")
    assert "superseded by" in model.requests[2].prompt and "Sorrel uses Valkey." in model.requests[2].prompt


def test_a_plain_question_costs_one_call_and_cites_only_real_facts(make_agent, model, memory):
    fact = memory.add("Quillon listens on 7412.", source="README.md", at="2026-05-01")
    model.add("Question:", [{"say": f"On 7412 [{fact.id}], as argv[1] says [{'0' * 16}]."}])
    assert make_agent().answer_question("Where does Quillon listen?") == (
        f"On 7412 [1], as argv[1] says.\n\n1. [{fact.id}] Quillon listens on 7412. (README.md 2026-05-01)"
    )
    assert len(model.requests) == 1 and fact.text in model.requests[0].prompt


def test_it_says_when_it_does_not_know_and_when_it_cites_nothing(make_agent, model, memory):
    agent = make_agent()
    memory.add("Quillon listens on 7412.")
    assert agent.answer_question("How tall are giraffes?").startswith("I don't know") and not model.requests
    model.add("licence", [{"say": "I don't know its licence."}])
    model.add("mascot", [{"say": "A goose."}])
    assert agent.answer_question("What is Quillon's licence?") == "I don't know its licence."
    assert "cites no stored fact" in agent.answer_question("What is Quillon's mascot?")


def test_arithmetic_is_computed_and_a_wrong_expression_gets_one_repair(make_agent, model, memory):
    memory.add("The disks hold 123456789 and 987654321 blocks.")
    model.add("Question:", [{"say": "[[= 123,456,789 blocks]]"}])
    model.add("cannot be worked out", [{"say": "It is [[= 123456789 * 987654321]]."}])
    assert make_agent().answer_question("The product of the disks?").startswith("It is 121932631112635269.")
    assert len(model.requests) == 2


def test_calculations_are_exact():
    results = {
        "0.1 + 0.2": "0.3",
        "(26 - 18) / 18 * 100": "44.444444",
        "round(2.675, 2)": "2.68",
        "-max(1, 20) * 50": "-1000",
        "1 / 3000000000": "0.000000000333333",
        "days('2024-02-01', '2024-03-01') / 2": "14.5",
        "count('Tarn', 'tarn', 'Osier')": "2",
    }
    assert {source: arithmetic.work_out(f"[[= {source}]]") for source in results} == results


@pytest.mark.parametrize("source", ["1 / 0", "9 ** 9 ** 9", "open('x')", "(1).real", "1,000", "'a' * 9", "True"])
def test_what_is_not_arithmetic_is_refused(source):
    with pytest.raises(ValueError, match="cannot be worked out"):
        arithmetic.work_out(f"[[= {source}]]")


def test_retrieval_suits_the_question(memory):
    for month, team in ((9, "Cedar"), (1, "Alder"), (5, "Birch")):
        memory.add(f"{team} took over.", at=f"2025-0{month}-01", entity="Osier", attribute="owner")
    for number in range(60):
        memory.add(f"Outage {number} hit Gannet.", source="pager")
    memory.add("There was an outage of Gannet, or so one customer said long afterwards.", source="review")
    memory.add("Tarn runs on the north cluster.", entity="Tarn", entities=["north cluster"])
    memory.add("The north cluster pages Lantern.")

    def gathered(question):
        return [fact.text for fact in retrieval.gather(memory.store, question).facts]

    assert gathered("Who came before Cedar?") == ["Alder took over.", "Birch took over.", "Cedar took over."]
    assert len(gathered("What hit Gannet?")) == retrieval.NARROW
    assert len(gathered("How many outages hit Gannet?")) == 61
    assert "customer" in gathered("Do the sources agree on Gannet?")[1]
    assert "The north cluster pages Lantern." in gathered("Who is woken for Tarn?")
    assert json.loads(retrieval.gather(memory.store, "What have you learned?").about_memory)["facts"] == 66


def test_the_agentic_mode_cites_what_the_model_finds_by_itself(make_agent, model, memory):
    fact = memory.add("Herons eat eels.")
    model.add("Question:", [{"tool": "search_memory", "arguments": {"query": "heron"}}, {"say": f"Eels [{fact.id}]"}])
    assert fact.text in make_agent().answer_question("Wader diet?", answer_mode="agentic")
    assert set(model.requests[0].tools) == {"search_memory"}


async def test_both_forms_work_inside_a_running_loop(make_agent, model):
    agent = make_agent()
    model.add("<text>", finding("Herons eat eels."))
    model.add("Question:", [{"say": "Eels."}])
    assert agent.learn_from_content("Of herons.") == await agent.learn_from_content_async("Of herons.")
    assert agent.answer_question("Herons?") == await agent.answer_question_async("Herons?")
    assert agent.get_memory_stats()["facts"] == 1 and agent.learning_agent is agent.learning_agent


async def test_verify_fact_says_supported_contradicted_or_unknown(make_agent, model, memory):
    fact, learner = memory.add("The limit is 40 MB."), make_agent().learning_agent
    model.add("Statement: The limit is 90", [{"say": {"verdict": "contradicted", "fact_ids": [fact.id]}}])
    model.add("Statement: A limit", [{"say": {"verdict": "supported", "fact_ids": [fact.id]}}])
    model.add("Statement: The limit is wise", [{"say": {"verdict": "supported", "fact_ids": ["invented"]}}])
    statements = [fact.text, "A limit exists.", "The limit is 90 MB.", "The limit is wise.", "Pluto orbits."]
    findings = [(await learner.verify(statement)).finding for statement in statements]
    assert findings == ["supported", "supported", "contradicted", "unknown", "unknown"] and len(model.requests) == 3


@pytest.mark.parametrize("sdk", runtimes.SDKS)
def test_the_seven_tools_reach_the_model_and_work(make_agent, model, sdk):
    calls = [{"tool": name, "arguments": arguments} for name, arguments in TOOLS.items()]
    model.add("Use your tools.", [*calls, {"say": "Used."}])
    model.add("<text>", finding("Herons nest in March."))
    assert make_agent(sdk).run_sync("Use your tools.").response == "Used."
    assert {name.rpartition("__")[2] for name in model.requests[0].tools} >= TOOLS.keys()
    expected = ['"facts_stored":1', "Stored.", "eat eels", "nest in March", '["migration"]', "unknown", '"facts":2']
    for wanted, result in zip(expected, model.requests[-1].tool_results, strict=True):
        assert wanted in result


@pytest.mark.parametrize(
    ("sdk", "env", "used"),
    [
        ("copilot", {}, "claude-sonnet-5"),
        ("copilot", {"ANTHROPIC_API_KEY": ""}, "gpt-4.1"),
        ("microsoft", {"ANTHROPIC_API_KEY": "", "MICROSOFT_AGENT_MODEL": "gpt-4o"}, "gpt-4o"),
    ],
)
def test_without_eval_model_it_is_the_default_or_else_the_agents_own_backend(make_agent, model, sdk, env, used):
    model.add("<text>", finding("Herons eat eels."))
    assert make_agent(sdk, {"EVAL_MODEL": "", **env}).learn_from_content("Of herons.")["facts_stored"] == 1
    assert [(request.model, request.tools) for request in model.requests] == [(used, {})]


def test_an_agents_memory_is_under_its_storage_path_and_starts_only_when_used(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_EMBEDDINGS", "off")
    home, script = tmp_path / "kept", [{"tool": "store_fact", "arguments": {"fact": "Kept."}}, {"say": "Done."}]
    with create_agent("keeper", "mock", storage_path=home, script=script, cwd=tmp_path) as agent:
        assert not home.exists()
        agent.run_sync("Store it.")
    agent.memory.fleet.down()
    later = Memory("keeper", home=home)
    found = later.search("kept")
    later.fleet.down()
    assert [(fact.text, fact.backend) for fact in found] == [("Kept.", "mock")]


def test_wrong_use_is_refused_before_any_call(make_agent, model):
    agent = make_agent()
    for call, problem in [
        (lambda: agent.learn_from_content(" "), "empty"),
        (lambda: agent.learn_from_content("x" * 2_000_001), "Split it"),
        (lambda: agent.answer_question("Why?", "agentik"), "agentic"),
        (lambda: make_agent(enable_memory=False).answer_question("Why?"), "no memory"),
    ]:
        with pytest.raises(InputError, match=problem):
            call()
    assert not model.requests
