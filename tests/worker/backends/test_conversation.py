"""The layer above the backends, and the mock backend that it is tested on."""

import asyncio
import contextlib
import socket
import subprocess
import sys

import pytest
from pydantic import ValidationError

from inspan.testing import Script
from inspan_core.errors import InputError
from inspan_worker.backends import prices
from inspan_worker.backends.failures import classify
from inspan_worker.backends.protocol import AgentError, AgentTool, Hooks, Retry, Text, ToolResult, Usage
from inspan_worker.conversation.structured import Mismatch, extract
from waiting import is_alive, pid_in

WEB_SERVER = """
import socket, uvicorn
from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents
page = EmbeddedResource(type="resource", resource=TextResourceContents(uri="file:///page", text="A page."))
server = MCPServer("web")
server.add_tool(lambda: "kiwi" * 500_000, "huge")
server.add_tool(lambda: None, "nothing")
server.add_tool(lambda: page, "page")
uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([socket.socket(fileno=0)])
"""


async def answers(conversation, turns):
    return [[event async for event in conversation.send("Go.")][-1].answer for _ in range(turns)]


async def test_the_mock_echoes_when_it_has_no_script(turn):
    assert (await turn("mock", "Hello?"))[-1].answer == "Hello?"


@pytest.mark.parametrize(("loop", "expected"), [(False, "abbb"), (True, "abab")])
async def test_a_script_repeats_its_last_answer_or_loops(loop, expected, talk):
    conversation = await talk("mock", script={"steps": [{"say": "a"}, {"say": "b"}], "loop": loop})
    assert await answers(conversation, 4) == list(expected)


async def test_a_resumed_mock_goes_on_after_the_step_that_failed(talk):
    script = [{"error": 400}, {"say": "later"}]
    first = await talk("mock", script=script)
    with pytest.raises(AgentError, match="scripted error"):
        await answers(first, 1)
    assert await answers(await talk("mock", await first.export(), script=script), 1) == ["later"]
    with pytest.raises(InputError, match="not exported by the mini backend"):
        await talk("mini", await first.export())


async def test_the_mock_streams_chunks_and_reports_its_finish_reason_and_cost(turn):
    step = {"say": "abcde", "finish_reason": "length", "cost_usd": 0.5}
    *events, done = await turn("mock", script={"steps": [step], "chunk_size": 2})
    assert [event.text for event in events if isinstance(event, Text)] == ["ab", "cd", "e"]
    assert (done.finish_reason, done.usage.cost_usd) == ("length", 0.5)


def test_latency_is_fixed_or_random():
    script = Script(steps=[{"say": "a"}, {"say": "b", "delay_s": 9}], delay_s=[1, 2])
    waits = {script.wait_s(script.step(0)) for _ in range(20)}
    assert len(waits) > 1 and all(1 <= wait <= 2 for wait in waits) and script.wait_s(script.step(1)) == 9


@pytest.mark.parametrize("script", [[], [{}], [{"say": "a", "shell": "b"}], [{"error": 200}], [{"sya": "a"}]])
def test_a_wrong_script_is_refused(script):
    with pytest.raises(ValidationError):
        Script.model_validate(script)


async def test_simulated_tool_calls_pass_the_real_permission_check(turn):
    script = [{"tool": "search_web", "result": "found"}, {"tool": "rm", "result": "gone"}]
    events = await turn("mock", script=script, hooks=Hooks(on_permission=lambda call: call.name != "rm"))
    results = [(event.output, event.failed) for event in events if isinstance(event, ToolResult)]
    assert results == [("found", False), ("Refused: the user did not allow this.", True)]


async def test_one_unknown_cost_makes_the_total_unknown(turn):
    script = [{"shell": "true", "cost_usd": None}, {"say": "a", "cost_usd": 1}]
    assert (await turn("mock", script=script))[-1].usage.cost_usd is None


async def test_retries_are_counted_from_the_last_progress_and_wait_longer_each_time(turn):
    script = [{"error": 500}, {"error": "cut"}, {"shell": "true"}, {"error": 529}, {"error": 500}, {"say": "a"}]
    events = await turn("mock", script=script, retries=2, retry_delay_s=0.001)
    first, second, third, _ = (event.wait_s for event in events if isinstance(event, Retry))
    assert second > max(first, third)
    with pytest.raises(AgentError):
        await turn("mock", script=script, retries=1, retry_delay_s=0)


async def test_a_long_rate_limit_is_handed_to_the_caller(turn):
    with pytest.raises(AgentError) as failure:
        await turn("mock", script=[{"error": 429, "retry_after_s": 3600}, {"say": "a"}])
    assert (failure.value.kind, failure.value.retry_after_s) == ("rate_limit", 3600)


async def test_closing_a_conversation_ends_its_turn_and_its_processes(talk, work):
    conversation = await talk("mock", script=[{"shell": "setsid sleep 600 & echo $! > pid; wait"}])
    running = asyncio.create_task(answers(conversation, 1))
    background = await asyncio.to_thread(pid_in, work / "pid")
    await conversation.close()
    assert not is_alive(background)
    with pytest.raises(AgentError, match="conversation was closed"):
        await running


async def test_an_agent_can_work_in_a_subdirectory_but_not_behind_a_link(turn, work, tmp_path):
    (work / "billing").mkdir()
    (work / "out").symlink_to(tmp_path)
    await turn("mock", script=[{"shell": "touch made"}], cwd="billing")
    assert (work / "billing/made").exists()
    with pytest.raises(InputError, match="not a directory in"):
        await turn("mock", cwd="out")


async def test_a_tool_may_not_take_a_name_that_is_in_use(turn):
    with pytest.raises(InputError, match="already a tool named 'shell'"):
        await turn("mock", tools=[AgentTool("shell", "", {}, print)])


@pytest.mark.parametrize("steps", range(6))
async def test_a_turn_is_stopped_also_while_a_timeout_inside_it_expires(talk, steps):
    async def poll():
        polling.set()
        while not given_up.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0):
                    await given_up.wait()

    polling, given_up = asyncio.Event(), asyncio.Event()
    tool = AgentTool("poll", "Polls.", {"type": "object"}, poll)
    conversation = await talk("mock", tools=[tool], script=[{"tool": "poll"}, {"say": "Done."}])
    events = conversation.send("Go.")
    await anext(events)
    await polling.wait()
    for _ in range(steps):
        await asyncio.sleep(0)
    stopped, _ = await asyncio.wait([asyncio.create_task(events.aclose())], timeout=5)
    given_up.set()
    assert stopped


async def test_an_mcp_server_that_does_not_start_is_quoted(turn):
    server = {"command": "sh", "args": ["-c", "echo no token >&2"]}
    with pytest.raises(AgentError, match="The MCP server 'broken' did not start: no token"):
        await turn("mock", mcp_servers={"broken": server})


async def test_a_variable_that_an_mcp_server_lacks_is_named(turn):
    with pytest.raises(AgentError, match=r"\$TRACKER_TOKEN is not set"):
        await turn("mock", mcp_servers={"tracker": {"command": "true", "env": {"TOKEN": "$TRACKER_TOKEN"}}})


async def test_an_mcp_server_can_be_a_url_and_its_result_huge_empty_or_a_resource(turn):
    script = [{"tool": f"web__{name}"} for name in ("huge", "nothing", "page")]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        with subprocess.Popen([sys.executable, "-c", WEB_SERVER], stdin=listener, env={}) as server:
            try:
                events = await turn("mock", script=script, mcp_servers={"web": {"url": url}})
            finally:
                server.kill()
    huge, nothing, page = (event.output for event in events if isinstance(event, ToolResult))
    assert huge.endswith("kiwi") and (nothing, page) == ("(no output)", "A page.")


@pytest.mark.parametrize(
    "text", ['{"a": 1}', 'Sure:\n```json\n{"a": 1}\n```', 'First {"a": 0}, no {wait}: {"a": 1}. See [1].']
)
def test_json_is_found_in_prose(text):
    assert extract(text, {"type": "object", "required": ["a"]}) == {"a": 1}


def test_a_part_of_a_broken_answer_is_not_taken_for_the_whole():
    with pytest.raises(Mismatch):
        extract('{"b": {"a": 1}, "c": ', {"type": "object", "required": ["a"]})


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "anthropic/claude-sonnet-4-5", "gpt-5.2"])
@pytest.mark.parametrize("tokens_in", [10_000, 300_000])
def test_prices_agree_with_litellms_own_sums(model, tokens_in):
    from inspan_worker.backends.litellm_calls import litellm

    theirs = litellm.cost_per_token(model, tokens_in, 500, cache_read_input_tokens=4000)
    assert prices.cost_usd(Usage(tokens_in, 500, None, model, 4000)) == pytest.approx(sum(theirs))


def test_an_unknown_model_has_no_price():
    assert prices.cost_usd(Usage(1000, 100, None, "openai/homemade")) is None


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("unexpected status 401 Unauthorized", "auth"),
        ("Not logged in · Please run /login", "auth"),
        ("exceeded retry limit, last status: 429", "rate_limit"),
        ("We're currently experiencing high demand", "transient"),
        ("401 tests failed upstream", "fatal"),
        ("unknown option --output-format=stream-json", "fatal"),
    ],
)
def test_an_error_without_a_status_is_sorted_by_its_words(message, kind):
    assert classify(message).kind == kind
