"""What is particular to one SDK. What they share is in the conformance suite."""

import asyncio
import json
import socket

import agent_framework as af
import psutil
import pytest

from inspan.testing import replies
from inspan_core.errors import InputError
from inspan_worker.backends.claude.claude_stream import ClaudeStream
from inspan_worker.backends.protocol import AgentError, AgentTool, Hooks, Retry, ToolCall, ToolResult
from runtimes import AGENTS, SDKS
from waiting import pid_in

STRICT = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"], "additionalProperties": False}


@pytest.fixture
def first_stream(monkeypatch):
    """Change the chunks of the first chat completion, as a faulty provider would."""

    def change(spoil):
        def once(reply):
            replies.RENDER["chat"] = replies.chat
            whole, chunks = replies.chat(reply)
            return whole, spoil(chunks)

        monkeypatch.setitem(replies.RENDER, "chat", once)

    return change


@pytest.mark.parametrize("backend", SDKS)
async def test_structured_output_is_native(backend, model, turn):
    model.add("", [{"say": {"a": 1}}])
    assert (await turn(backend, output_schema=STRICT))[-1].structured == {"a": 1}
    request = model.requests[0]
    assert "StructuredOutput" in request.tools or request.body["response_format"]["json_schema"]["strict"]


@pytest.mark.parametrize("backend", ["claude", "copilot"])
async def test_an_unknown_provider_option_is_refused(backend, turn):
    with pytest.raises(InputError, match=r"'modle' is not a provider option of this backend.*Did you mean 'model'"):
        await turn(backend, provider_options={"modle": "x"})


@pytest.mark.parametrize("backend", ["claude", "copilot"])
async def test_a_runtime_that_dies_fails_the_turn(backend, model, turn, work):
    model.add("", [{"shell": "echo $$ > pid; exec sleep 600"}])
    running = asyncio.create_task(turn(backend))
    shell = psutil.Process(await asyncio.to_thread(pid_in, work / "pid"))
    ours = set(psutil.Process().parents())
    next(parent for parent in shell.parents() if parent.name().startswith(backend) and parent not in ours).kill()
    with pytest.raises(AgentError):
        await running
    assert not shell.is_running()


@pytest.mark.parametrize("backend", SDKS)
async def test_cancelling_a_turn_withdraws_its_request_for_permission(backend, model, turn, work):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def on_permission(call):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    model.add("", [{"shell": "touch made"}])
    running = asyncio.create_task(turn(backend, hooks=Hooks(on_permission=on_permission)))
    await asked.wait()
    running.cancel()
    await asyncio.wait([running])
    await withdrawn.wait()
    assert not (work / "made").exists()


async def test_claude_denying_its_own_tools_is_a_failure(model, turn):
    model.add("", [{"shell": "touch made"}, {"say": "All done!"}])
    with pytest.raises(AgentError, match="denied every tool"):
        await turn("claude", provider_options={"permission_mode": "dontAsk"})


async def test_claudes_subagents_work_under_the_same_hooks_and_are_paid_for(model, turn, work):
    delegate = {
        "subagent_type": "clerk",
        "description": "File",
        "prompt": "File the report.",
        "run_in_background": False,
    }
    model.add("Go.", [{"tool": "Agent", "arguments": delegate}, {"say": "Delegated."}])
    model.add("File the report.", [{"shell": "touch filed"}, {"say": "Filed."}])
    seen = []
    clerk = {"description": "Files things.", "prompt": "You are a clerk."}
    events = await turn("claude", provider_options={"agents": {"clerk": clerk}}, hooks=Hooks(before_tool=seen.append))
    assert (work / "filed").exists() and [call.kind for call in seen] == ["subagent", "shell"]
    assert any("You are a clerk." in request.system for request in model.requests)
    assert events[-1].answer == "Delegated."
    model.add("", [{"say": "One call."}])
    one_call = (await turn("claude", "Alone."))[-1].usage.cost_usd
    assert events[-1].usage.cost_usd == pytest.approx(one_call * (len(model.requests) - 1))


async def test_claude_puts_no_price_on_another_makers_model(model, turn):
    model.add("", [{"say": "Done."}])
    assert (await turn("claude", model="homemade"))[-1].usage.cost_usd is None


@pytest.mark.parametrize(
    ("variables", "api"),
    [
        ({"COPILOT_PROVIDER_WIRE_API": "responses"}, "responses"),
        ({"COPILOT_PROVIDER_TYPE": "anthropic"}, "messages"),
        ({"COPILOT_CLI_PATH": str(AGENTS / "copilot")}, "chat"),
    ],
)
async def test_copilot_follows_the_variables_of_its_cli(variables, api, model, environ, turn, work):
    environ |= variables | {"COPILOT_PROVIDER_HEADERS": "X-Team: ants"}
    model.add("", [{"shell": "touch made"}, {"say": "Done."}])
    assert (await turn("copilot"))[-1].answer == "Done." and (work / "made").exists()
    assert (model.requests[0].api, model.requests[0].headers["x-team"]) == (api, "ants")


async def test_microsoft_keeps_its_tools_past_the_frameworks_default_limits(model, turn):
    model.add("", [*[{"tool": "read", "arguments": {}}] * 45, {"say": "Done."}])
    events = await turn("microsoft")
    assert sum(isinstance(event, ToolResult) for event in events) == 45
    assert model.requests[-1].body.get("tool_choice") != "none"


async def test_microsoft_runs_the_users_middleware(model, turn):
    seen = []

    @af.chat_middleware
    async def on_model(context, call_next):
        seen.append("model")
        await call_next()

    @af.function_middleware
    async def on_tool(context, call_next):
        seen.append(context.function.name)
        await call_next()

    model.add("", [{"shell": "true"}, {"say": "Done."}])
    await turn("microsoft", provider_options={"middleware": [on_model, on_tool]})
    assert seen == ["model", "shell", "model"]


async def test_microsoft_reaches_azure_openai(model, environ, turn):
    del environ["OPENAI_API_KEY"]
    environ |= {"AZURE_OPENAI_ENDPOINT": model.url, "AZURE_OPENAI_API_KEY": "azure-dummy"}
    model.add("", [{"say": "Done."}])
    await turn("microsoft", model="my-deployment")
    assert "/deployments/my-deployment/" in model.requests[0].path
    assert model.requests[0].headers["api-key"] == "azure-dummy"


async def test_mini_reaches_openrouter(model, environ, turn):
    environ |= {"OPENROUTER_API_BASE": f"{model.url}/v1", "OPENROUTER_API_KEY": "router-dummy"}
    model.add("", [{"say": "Done."}])
    await turn("mini", model="openrouter/maker/model")
    assert (model.requests[0].model, model.requests[0].headers["authorization"]) == (
        "maker/model",
        "Bearer router-dummy",
    )


async def test_mini_asks_anthropic_to_cache_the_prompt(model, turn):
    model.add("", [{"shell": "true"}, {"shell": "true"}, {"say": "Done."}])
    await turn("mini", model="anthropic/claude-sonnet-5")
    assert [json.dumps(request.body).count("cache_control") for request in model.requests] == [2, 2, 2]


@pytest.mark.parametrize("backend", ["mini", "microsoft"])
async def test_a_malformed_call_is_answered_and_the_turn_goes_on(backend, model, turn):
    calls = [("shell", '{"command": "ls'), ("shell", "[1]"), ("shell", {"cmd": "ls"}), ("nothing", {})]
    model.add("", [{"tool": tool, "arguments": arguments} for tool, arguments in calls])
    events = await turn(backend)
    assert [event.failed for event in events if isinstance(event, ToolResult)] == [True] * 4
    assert sum(isinstance(event, ToolCall) for event in events) == 4 and events[-1].answer == "Done."
    sent = [call for message in model.requests[-1].body["messages"] for call in message.get("tool_calls", ())]
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in sent)


@pytest.mark.parametrize("backend", ["mini", "microsoft"])
@pytest.mark.parametrize("ending", [[], [{"error": {"message": "Provider returned error", "code": 502}}]])
async def test_a_stream_that_ends_early_or_in_an_error_is_no_answer(backend, ending, first_stream, model, turn):
    first_stream(lambda chunks: chunks[:2] + ending)
    model.add("", {"steps": [{"say": "A whole answer."}], "chunk_size": 4})
    events = await turn(backend, retry_delay_s=0)
    assert [event.kind for event in events if isinstance(event, Retry)] == ["transient"]
    assert events[-1].answer == "A whole answer."


@pytest.mark.parametrize("backend", ["mini", "microsoft"])
async def test_a_call_that_has_no_id_is_answered(backend, first_stream, model, turn):
    def without_id(chunks):
        del chunks[0]["choices"][0]["delta"]["tool_calls"][0]["id"]
        return chunks

    first_stream(without_id)
    model.add("", [{"shell": "echo heron"}])
    events = await turn(backend, max_turns=1)
    assert [event.output for event in events if isinstance(event, ToolResult)] == ["heron\n"]
    assert (events[-1].finish_reason, len(model.requests)) == ("max_turns", 1)


async def test_a_tools_output_that_is_not_utf8_can_still_be_sent(model, turn):
    model.add("", [{"tool": "name"}])
    await turn("mini", tools=[AgentTool("name", "Name a file.", {"type": "object"}, lambda: "caf\udce9")])
    assert model.requests[-1].tool_results == ["caf?"]


@pytest.mark.parametrize("backend", ["copilot", "microsoft", "mini"])
async def test_a_provider_that_cannot_be_reached_is_an_error_and_no_empty_list_of_models(backend, environ, talk):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        environ |= {"OPENAI_BASE_URL": url, "COPILOT_PROVIDER_BASE_URL": url}
        with pytest.raises(AgentError, match=r"listed no models|Connection error"):
            await (await talk(backend)).models()


@pytest.mark.parametrize(("status", "waits"), [(429, True), (500, False)])
def test_only_a_rate_limit_waits_until_claudes_limit_is_reset(status, waits):
    stream = ClaudeStream()
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 2**33}}
    for message in (limit, {"type": "result", "is_error": True, "api_error_status": status}):
        assert not list(stream.read(message))
    with pytest.raises(AgentError) as failure:
        stream.done()
    assert bool(failure.value.retry_after_s) is waits


async def test_mini_shortens_huge_output(model, turn):
    model.add("", [{"shell": "seq 3000000"}])
    await turn("mini")
    (output,) = model.requests[-1].tool_results
    assert len(output) < 31_000 and "characters left out" in output and output.endswith("3000000\n")
