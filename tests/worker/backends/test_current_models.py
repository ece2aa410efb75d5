"""`microsoft` and `mini` against what today's providers send and demand."""

import json

import pytest

from inspan.testing import Script, replies
from inspan_worker.backends import prices
from inspan_worker.backends.protocol import AgentError, Retry, ToolResult, Usage
from inspan_worker.backends.route import find_route

pytestmark = pytest.mark.usefixtures("providers")
both = pytest.mark.parametrize("backend", ["microsoft", "mini"])
CLAUDE = "anthropic/claude-sonnet-5"
THINKING = [
    {"shell": "echo one", "reasoning": "First."},
    {"shell": "echo two", "reasoning": "Second."},
    {"say": "Done.", "reasoning": "Last."},
    {"say": "Again."},
]


@pytest.fixture
def providers(model, environ):
    for provider in ("DEEPSEEK", "OPENROUTER", "GEMINI"):
        environ |= {f"{provider}_API_KEY": "dummy", f"{provider}_API_BASE": f"{model.url}/v1"}
    environ |= {"AZURE_OPENAI_ENDPOINT": model.url, "AZURE_OPENAI_API_KEY": "dummy"}


@pytest.fixture
def stream_ends_in(monkeypatch):
    """Make each stream of an API begin well, and then give this event."""

    def change(api, event):
        render = replies.RENDER[api]
        monkeypatch.setitem(replies.RENDER, api, lambda reply: ({}, [render(reply)[1][0], event]))

    return change


@both
@pytest.mark.parametrize(
    ("name", "api"),
    [
        (CLAUDE, "messages"),
        ("deepseek/deepseek-reasoner", "chat"),
        ("openrouter/maker/model", "chat"),
        ("gemini/gemini-3-pro-preview", "gemini"),
        ("openai/gpt-6-sol", "responses"),
        ("azure/gpt-6-sol", "responses"),
        ("openai/deepseek-reasoner", "chat"),
        ("openai/maker/model", "chat"),
        ("openai/gemini-3-pro-preview", "chat"),
    ],
)
async def test_reasoning_is_sent_back_also_after_resuming(backend, name, api, model, talk):
    model.add("", THINKING)
    first = await talk(backend, model=name)
    assert (await first.run("Go.")).answer == "Done."
    resumed = await talk(backend, await first.export(), model=name)
    assert (await resumed.run("Go on.")).answer == "Again."
    assert (model.requests[-1].api, model.requests[-1].tool_results) == (api, ["one\n", "two\n"])


async def test_the_scripted_model_refuses_a_call_that_comes_back_without_its_reasoning(model, talk):
    model.add("", THINKING)
    first = await talk("mini", model="deepseek/deepseek-reasoner")
    await first.run("Go.")
    resumed = await talk("mini", (await first.export()).replace(b"First.", b"Other."), model="deepseek/deepseek-chat")
    with pytest.raises(AgentError, match="must be passed back"):
        await resumed.run("Go on.")


@both
@pytest.mark.parametrize(("name", "refused"), [("openai/gpt-6-sol", ["chat"]), ("openai/gpt-5-codex", [])])
async def test_the_responses_api_is_kept_once_needed_and_stores_nothing(backend, name, refused, model, turn):
    model.add("", [{"shell": "true"}, {"say": "Done."}])
    usage = (await turn(backend, model=name))[-1].usage
    assert [request.api for request in model.requests] == [*refused, "responses", "responses"]
    body = model.requests[-1].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (usage.input_tokens, usage.model) == (2000, name) and usage.cost_usd > 0


@both
async def test_a_signature_that_no_longer_holds_is_left_out(backend, model, talk):
    model.add("", [{"say": "One.", "reasoning": "Old."}])
    conversation = await talk(backend, model=CLAUDE)
    await conversation.run("Go.")
    stale = "messages.1.content.0: Invalid `signature` in `thinking` block."
    model.add("", [{"say": "One."}, {"error": 400, "message": stale}, {"say": "Two."}])
    assert (await conversation.run("Go on.")).answer == "Two."
    assert ["Old." in json.dumps(request.body) for request in model.requests] == [False, True, False]


@both
@pytest.mark.parametrize("name", ["openrouter/maker/model", "openai/maker/model", "openai/gpt-4.1", "openai/gpt-5.4"])
async def test_a_gateways_own_cost_counts(backend, name, model, turn):
    upstream = {"cost_details": {"upstream_inference_cost": 2}}
    usages = [{"cost": 0.25, **upstream}, {"cost": 0.5, "is_byok": True, **upstream}, {"cost": 0}]
    model.add("", [*({"shell": "true", "usage": usage} for usage in usages)])
    events = await turn(backend, model=name, max_turns=3)
    assert [event.cost_usd for event in events if isinstance(event, Usage)] == [0.25, 2.5, 0]


@both
@pytest.mark.parametrize(
    "name", ["openai/homemade", "openrouter/maker/model", "anthropic/homemade", "azure/mine", "gemini/homemade"]
)
async def test_a_model_with_no_price_is_unpriced(backend, name, model, turn):
    model.add("", [{"say": "Done."}])
    usage = (await turn(backend, model=name))[-1].usage
    assert (usage.input_tokens, usage.cost_usd) == (1000, None)


@both
@pytest.mark.parametrize("name", ["openai/gpt-4.1", CLAUDE, "openai/gpt-5-codex"])
async def test_room_is_made_in_a_full_window_and_the_task_is_kept(backend, name, model, turn):
    long, full = {"shell": "seq 2000", "reasoning": "Count." if name == CLAUDE else None}, {"error": "context"}
    model.add("", [long, long, full, full, full, {"say": "Fits."}])
    events = await turn(backend, "Remember heron.", model=name)
    assert events[-1].answer == "Fits." and not any(isinstance(event, Retry) for event in events)
    sizes = [len(request.text) for request in model.requests[2:]]
    assert sizes == sorted(set(sizes), reverse=True) and "heron" in model.requests[-1].prompt
    assert sum(isinstance(event, ToolResult) for event in events) == 2
    model.add("", Script(steps=[full]))
    with pytest.raises(AgentError, match="does not fit the context window"):
        await turn(backend, model=name)


def failed(code, message):
    response = {"id": "resp_1", "created_at": 1, "status": "failed", "output": []}
    return {"type": "response.failed", "response": response | {"error": {"code": code, "message": message}}}


@both
@pytest.mark.parametrize(
    ("name", "api", "event", "cause"),
    [
        ("openai/gpt-4.1", "chat", {"error": {"code": "insufficient_quota", "message": "Sorry."}}, "no_money"),
        ("openai/gpt-4.1", "chat", {"error": {"type": "invalid_request_error", "message": "Sorry."}}, "agent_error"),
        ("openrouter/maker/model", "chat", {"error": {"code": 402, "message": "Sorry."}}, "no_money"),
        ("openrouter/maker/model", "chat", {"error": {"code": "server_error", "message": "Sorry."}}, "outage"),
        (CLAUDE, "messages", replies.error(529, "Sorry."), "outage"),
        (CLAUDE, "messages", replies.error(429, "This request would exceed your rate limit."), "rate_limited"),
        ("openai/gpt-5-codex", "responses", failed("insufficient_quota", "Sorry."), "no_money"),
        ("openai/gpt-5-codex", "responses", failed("context_length_exceeded", "Sorry."), "too_large"),
        ("openai/gpt-5-codex", "responses", failed("rate_limit_exceeded", "Sorry."), "rate_limited"),
        ("openai/gpt-5-codex", "responses", {"type": "response.in_progress"}, "outage"),
    ],
)
async def test_an_error_inside_a_stream_keeps_its_cause(backend, name, api, event, cause, stream_ends_in, model, turn):
    stream_ends_in(api, event)
    model.add("", [{"say": "Never."}])
    with pytest.raises(AgentError) as failure:
        await turn(backend, model=name, retries=0)
    assert failure.value.cause == cause, failure.value


@both
@pytest.mark.parametrize("name", [CLAUDE, "openrouter/maker/model", "gemini/gemini-2.5-pro", "openai/gpt-5-codex"])
async def test_a_refusal_has_the_providers_own_status_words_and_wait(backend, name, model, turn):
    model.add("", [{"error": 529, "message": "No rate limit, but busy.", "retry_after_s": 7}])
    with pytest.raises(AgentError, match=r"^No rate limit, but busy\. \(overloaded_error\)") as failure:
        await turn(backend, model=name, retries=0)
    assert (failure.value.cause, failure.value.whose, failure.value.retry_after_s) == ("outage", "model", 7)


async def test_microsoft_resumes_what_version_0_1_stored(model, talk):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
    calls = [{"type": "function_call", "call_id": name, "name": "shell", "arguments": "{}"} for name in "ab"]
    results = [{"type": "function_result", "call_id": name, "result": name * 900} for name in "ab"]
    stored = [
        ("user", [{"type": "text", "text": "Go."}]),
        ("assistant", [{"type": "text_reasoning", "protected_data": json.dumps([thinking])}, *calls]),
        ("tool", results),
    ]
    saved = json.dumps([{"type": "message", "role": role, "contents": contents} for role, contents in stored])
    saved = f"inspan conversation 1 microsoft\n{saved}"
    model.add("", [{"error": "context"}, {"say": "Back."}])
    assert (await (await talk("microsoft", saved.encode(), model=CLAUDE)).run("Go on.")).answer == "Back."
    assert model.requests[-1].body["messages"][1]["content"][0] == thinking
    assert [len(result) < 900 for result in model.requests[-1].tool_results] == [True, False]


@both
async def test_anthropics_cache_writes_for_an_hour_cost_more(backend, model, turn):
    def writing(kind):
        return {"cache_creation_input_tokens": 5000, "cache_creation": {f"ephemeral_{kind}_input_tokens": 5000}}

    model.add("", [{"shell": "true", "usage": writing("5m")}, {"say": "Done.", "usage": writing("1h")}])
    short, long = (event for event in await turn(backend, model=CLAUDE) if isinstance(event, Usage))
    assert (long.input_tokens, long.cache_write_tokens) == (6000, 5000)
    assert (short.hour_cache_write_tokens, long.hour_cache_write_tokens) == (0, 5000)
    assert long.cost_usd - short.cost_usd == pytest.approx(5000 * 0.75 * prices.facts(CLAUDE)["input_cost_per_token"])


@both
async def test_tokens_are_estimated_where_a_provider_sends_no_usage(backend, model, turn, monkeypatch):
    monkeypatch.setitem(replies.RENDER, "chat", lambda reply: ({}, replies.chat(reply)[1][:-1]))
    model.add("", [{"say": "Done. " * 100}])
    usage = (await turn(backend, "Go on. " * 2000))[-1].usage
    assert 3000 < usage.input_tokens < 9000 and 100 < usage.output_tokens < 300 and usage.cost_usd > 0


@both
async def test_a_conversation_goes_on_with_another_makers_model(backend, model, talk):
    model.add("", [{"shell": "echo one"}, {"say": "One.", "reasoning": "Hm."}, {"say": "Two."}, {"say": "Three."}])
    saved = None
    for name, answer in [(CLAUDE, "One."), ("openai/gpt-4.1", "Two."), ("openai/gpt-5-codex", "Three.")]:
        conversation = await talk(backend, saved, model=name)
        assert (await conversation.run("Go.")).answer == answer
        saved = await conversation.export()


@both
@pytest.mark.parametrize(("name", "is_sent"), [("azure/mine", True), ("azure/gpt-6-sol", False)])
async def test_azures_api_version_is_for_chat_completions(backend, name, is_sent, model, environ, turn):
    environ["AZURE_OPENAI_API_VERSION"] = "2024-06-01"
    model.add("", [{"say": "Done."}])
    await turn(backend, model=name)
    assert ("2024-06-01" in model.requests[-1].path) is is_sent


@both
async def test_geminis_parallel_calls_without_an_index_stay_apart(backend, model, turn, monkeypatch):
    def with_a_second_call(reply):
        whole, chunks = replies.chat(reply)
        if reply.call:
            (first,) = chunks[0]["choices"][0]["delta"]["tool_calls"]
            del first["index"]
            second = {
                "id": "2",
                "type": "function",
                "function": {"name": "shell", "arguments": '{"command": "echo b"}'},
            }
            chunks.insert(1, chunks[0] | {"choices": [{"index": 0, "delta": {"tool_calls": [second]}}]})
        return whole, chunks

    monkeypatch.setitem(replies.RENDER, "chat", with_a_second_call)
    model.add("", [{"shell": "echo a", "reasoning": "Both."}, {"say": "Done."}])
    await turn(backend, model="openai/gemini-3-pro-preview", max_turns=3)
    assert model.requests[-1].tool_results == ["a\n", "b\n"]


def test_each_provider_endpoint_and_key_is_an_account_of_its_own(environ):
    def account(name, **changed):
        return find_route(environ | changed, name, "MINI_MODEL").login.account

    others = [
        account(CLAUDE),
        account("gpt-4.1", OPENAI_API_KEY="b"),
        account("gpt-4.1", OPENAI_BASE_URL="http://127.0.0.1:1"),
    ]
    assert len({account("gpt-4.1"), account("gpt-5.2"), *others}) == 4
