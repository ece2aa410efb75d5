"""Every model call is counted while the turn runs, also those that a runtime's stream leaves out."""

import pytest

from inspan_worker import backends
from inspan_worker.attempt.limits import Limits, StoppingPoints
from inspan_worker.backends import prices
from inspan_worker.backends.claude.claude_stream import ClaudeStream
from inspan_worker.backends.claude.refusals import providers_wait_s
from inspan_worker.backends.claude.spending import Tokens, Total
from inspan_worker.backends.copilot.copilot_stream import CopilotStream
from inspan_worker.backends.protocol import AgentError, Text, ToolCall, ToolResult, Usage
from inspan_worker.conversation.meter import Meter

OPUS = "claude-opus-5-5"
ONE_CALL_USD = prices.cost_usd(Usage(1000, 100, None, OPUS))
DELEGATE = {
    "tool": "Agent",
    "arguments": {
        "subagent_type": "general-purpose",
        "description": "File",
        "prompt": "File the report.",
        "run_in_background": False,
    },
}


def spent(events):
    return sum(event.cost_usd for event in events if isinstance(event, Usage))


def whole_call(number, model=OPUS, **usage):
    body = {"id": str(number), "model": model, "content": [], "usage": {"output_tokens": 100, **usage}}
    return {"type": "assistant", "message": body}


async def test_a_claude_subagent_is_counted_as_it_works_and_a_failed_turn_keeps_its_cost(model, talk):
    model.add("Go.", [DELEGATE, {"error": "no_credit"}])
    model.add("File the report.", [{"shell": "true"}, {"shell": "true"}, {"say": "Filed."}])
    events = []
    with pytest.raises(AgentError, match="out of money"):
        await (await talk("claude", model=OPUS)).run("Go.", events.append)
    results = [place for place, event in enumerate(events) if isinstance(event, ToolResult)]
    assert spent(events[: results[1]]) >= 3 * ONE_CALL_USD - 1e-4
    assert spent(events) == pytest.approx(4 * ONE_CALL_USD)
    assert sum(event.output_tokens for event in events if isinstance(event, Usage)) == 400


async def test_a_claude_model_that_nobody_knows_is_unpriced_from_its_first_call(model, turn):
    model.add("", [{"shell": "true"}, {"say": "Done."}])
    events = await turn("claude", model="claude-sonnet-99")
    first_result = next(place for place, event in enumerate(events) if isinstance(event, ToolResult))
    assert None in [event.cost_usd for event in events[:first_result] if isinstance(event, Usage)]
    assert events[-1].usage.cost_usd is None


@pytest.mark.parametrize(("most_depth", "has_subagents"), [("1", False), ("3", True)])
async def test_the_claude_binary_has_no_subagents_where_no_agent_may_be_started(most_depth, has_subagents, model, turn):
    model.add("", [{"say": "Done."}])
    await turn("cli", agent_binary="claude", env={"AMPLIHACK_SESSION_DEPTH": "1", "AMPLIHACK_MAX_DEPTH": most_depth})
    assert ("Agent" in model.requests[0].tools) == has_subagents


def test_a_compaction_is_asked_for_where_claude_can_be_asked_and_else_estimated():
    boundary = {
        "type": "system",
        "subtype": "compact_boundary",
        "compact_metadata": {"pre_tokens": 9, "post_tokens": 2},
    }
    asked, unasked = ClaudeStream(can_ask_total=True), ClaudeStream()
    for stream in (asked, unasked):
        list(stream.read(whole_call(1)))
    assert not list(asked.read(boundary)) and asked.spending.wants_total
    [compaction] = asked.spending.interim(Total(Tokens(50, 130), 0.5))
    assert (compaction.input_tokens, compaction.output_tokens, compaction.stated_usd) == (50, 30, 0.5)
    assert list(unasked.read(boundary)) == [Usage(9, 2, None, OPUS, 9)]


def test_a_compaction_that_failed_is_asked_for_too():
    stream = ClaudeStream(can_ask_total=True)
    list(stream.read({"type": "system", "subtype": "status", "status": None, "compact_result": "failed"}))
    assert stream.spending.wants_total


def test_a_call_that_a_total_has_held_is_not_counted_again():
    stream = ClaudeStream(can_ask_total=True)
    stream.spending.note_unseen_calls()
    list(stream.spending.interim(Total(Tokens(output=100), 0.5)))
    assert not list(stream.read(whole_call(1)))
    [again] = stream.spending.interim(Total(Tokens(output=100), 0.5))
    assert (again.output_tokens, again.stated_usd) == (0, 0)


def test_claudes_text_is_read_for_all_its_models():
    lines = "a:  1.2m input, 20.5k output, 3 cache read, 0 cache write ($1)\n"
    lines += "b:  5 input, 0 output, 0 cache read, 7 cache write"
    assert Total.of_text(f"Estimated cost:   $1.25\n{lines}") == Total(Tokens(1_200_005, 20_500, 3, 7), 1.25)
    assert Total.of_text("Estimated cost: $2 (costs may be inaccurate due to usage of unknown models)").cost_usd is None
    assert Total.of_text("Something else") is None


def test_a_cache_write_for_an_hour_costs_twice_the_input():
    written = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    [usage] = ClaudeStream().read(whole_call(1, **written))
    assert prices.cost_usd(usage) == pytest.approx(prices.cost_usd(Usage(2000, 100, None, OPUS)))


async def test_a_stated_cost_replaces_that_of_the_calls_since_the_last():
    meter = Meter()
    said = [Usage(1, 1, 2), Usage(1, 1, stated_usd=5), Usage(1, 1, 2), Usage(stated_usd=1)]
    assert [(await meter.price(usage)).cost_usd for usage in said] == [2, 3, 2, -1]
    assert meter.total.cost_usd == 6


def test_copilots_compaction_is_counted():
    used = {"model": "gpt-4.1", "inputTokens": 29_000, "outputTokens": 77}
    [usage] = CopilotStream().read({"type": "session.compaction_complete", "data": {"compactionTokensUsed": used}})
    assert prices.cost_usd(usage) == prices.cost_usd(Usage(29_000, 77, None, "gpt-4.1")) > 0


@pytest.mark.parametrize(
    ("name", "has_price"),
    [("claude-opus-4.8-fast", True), ("mai-code-2", True), ("gpt-4.1", True), ("claude-sonnet-99.1", False)],
)
def test_copilots_models_are_priced_under_its_own_names_before_and_during_a_turn(name, has_price):
    [usage] = CopilotStream().read({"type": "assistant.usage", "data": {"model": name, "inputTokens": 10}})
    assert (prices.cost_usd(usage) is not None) == has_price
    assert (Limits(True, None).why_uncountable(backends.info("copilot"), {}, "copilot", name) is None) == has_price


@pytest.mark.parametrize(
    ("name", "holds"), [(None, True), ("opusplan", True), ("claude-next-9", True), ("gpt-4.1", True), ("mine", False)]
)
def test_on_claude_another_makers_model_needs_a_price(name, holds, tmp_path):
    reason = Limits(True, None).why_uncountable(backends.info("claude"), {"HOME": str(tmp_path)}, "claude", name)
    assert (reason is None) == holds


@pytest.mark.parametrize(
    ("events", "stops"),
    [
        ([Usage(), ToolCall("1", "sh", {}), ToolResult("1", ""), Text("Done."), Usage()], [1, 2]),
        ([ToolCall("1", "sh", {}), Usage(), ToolResult("1", ""), Text("Done."), Usage()], [1, 2]),
    ],
)
def test_a_spent_limit_stops_a_tool_once_its_call_is_counted_and_never_an_answer(events, stops):
    points = StoppingPoints()
    assert [place for place, event in enumerate(events) if points.is_at(event)] == stops


@pytest.mark.parametrize(("attempt", "wait_s", "word"), [(1, 0.6, None), (1, 2, 2), (3, 2.4, None), (9, 45, 45)])
def test_claudes_own_back_off_is_not_the_providers_word(attempt, wait_s, word):
    assert providers_wait_s(attempt, wait_s) == word
