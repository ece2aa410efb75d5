"""The `acp` backend, beyond what the conformance suite checks on copilot."""

import json
import sys
from pathlib import Path

import httpx2
import pytest

from inspan_core.errors import InputError, UnfitError
from inspan_worker import backends
from inspan_worker.backends.acp.tool_server import ToolServer
from inspan_worker.backends.protocol import AgentError, AgentTool, Hooks, ToolCall, ToolResult

SMALL_AGENT = Path(__file__).with_name("small_acp_agent.py")
SMALL = {"command": [sys.executable, "-I", "-S", str(SMALL_AGENT)]}
COPILOT_GAVE_UP = "Error: Failed to get response from the AI model; retried 5 times Last error:"


@pytest.fixture
def small(turn):
    return lambda prompt, **fields: turn("acp", prompt, provider_options=SMALL, **fields)


async def test_qwen_runs_a_command_and_counts_each_call(turn, model, environ, work):
    environ["OPENAI_MODEL"] = "gpt-4.1"
    model.add("", [{"shell": "echo $COLOUR > made"}, {"tool": "mcp__inspan__greet"}, {"say": "Made."}])
    greet = AgentTool("greet", "Greet.", {"type": "object", "properties": {}}, lambda: "hello")
    events = await turn("acp", agent_binary="qwen", tools=[greet])
    assert (work / "made").read_text() == "red\n"
    assert [event.kind or event.name for event in events if isinstance(event, ToolCall)] == ["shell", "greet"]
    assert "hello" in model.requests[-1].tool_results[1]
    assert (events[-1].answer, events[-1].usage.input_tokens) == ("Made.", 3000)
    assert events[-1].usage.cost_usd > 0


async def test_an_agent_that_takes_only_stdio_reaches_the_tools(small):
    double = AgentTool("double", "Double.", {"type": "object"}, lambda number: 2 * number)
    events = await small('!tool double {"number": 21}', tools=[double])
    assert [event.output for event in events if isinstance(event, ToolResult)] == [events[-1].answer] == ["42"]


async def test_the_tools_are_served_only_with_the_token():
    server = ToolServer([], None)
    named = await server.start(takes_http=True)
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    async with httpx2.AsyncClient(trust_env=False) as http:
        tokens = [named["headers"][0]["value"], "Bearer wrong"]
        replies = [await http.post(named["url"], json=ping, headers={"Authorization": token}) for token in tokens]
    await server.close()
    assert [reply.status_code for reply in replies] == [200, 403]


async def test_an_agent_that_cannot_load_a_session_is_told_its_record(talk):
    first = await talk("acp", provider_options=SMALL, instructions="Be brief.")
    await first.run("!say A heron.")
    second = await talk("acp", await first.export(), provider_options=SMALL, instructions="Be brief.")
    told = (await second.run("!echo")).answer
    assert "Be brief." in told and "User: !say A heron.\n\nYou: A heron." in told
    assert (await second.run("!echo")).answer == "!echo"


async def test_each_turn_costs_what_the_sessions_cost_has_grown_by(talk):
    conversation = await talk("acp", provider_options=SMALL)
    assert [(await conversation.run("!cost Done.")).usage.cost_usd for _ in range(2)] == [0.25, 0.25]


async def test_an_agent_that_says_nothing_of_usage_has_an_unknown_cost(small):
    assert (await small("!say Done."))[-1].usage.cost_usd is None


async def test_a_model_is_chosen_among_those_of_the_session(small, talk):
    assert await (await talk("acp", provider_options=SMALL)).models() == ["big", "small"]
    assert (await small("!model", model="big"))[-1].answer == "big"
    with pytest.raises(InputError, match="has no model 'bigg'"):
        await small("!model", model="bigg")


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (f"say {COPILOT_GAVE_UP} 429 Slow down", "rate_limited"),
        (f"say {COPILOT_GAVE_UP} 429 You exceeded your current quota", "no_money"),
        (f"say {COPILOT_GAVE_UP} 529 Overloaded", "outage"),
        ("say [API Error: 401 Incorrect API key]", "login_refused"),
        ("fail " + json.dumps({"code": -32000, "message": "Authentication required"}), "login_refused"),
        ("fail " + json.dumps({"code": -32603, "message": "Internal error", "data": {"details": "503 No"}}), "outage"),
        ("fail " + json.dumps({"code": 429, "message": "Try later"}), "rate_limited"),
        ("fail " + json.dumps({"code": 500, "message": "The model x is not found"}), "model_refused"),
    ],
)
async def test_a_providers_refusal_is_recognised_in_an_answer_or_an_error(small, order, cause):
    with pytest.raises(AgentError) as raised:
        await small(f"!{order}", retries=0)
    assert raised.value.cause == cause


@pytest.mark.parametrize("answer", ["The handler now returns HTTP 401.", "Error: line 500 has a typo."])
async def test_an_answer_about_an_error_is_an_answer(small, answer):
    assert (await small(f"!say {answer}"))[-1].answer == answer


async def test_junk_between_messages_is_skipped(small):
    assert (await small("!junk Fine."))[-1].answer == "Fine."


async def test_a_crash_is_reported_with_the_agents_last_words(small):
    with pytest.raises(AgentError, match="exited with status 1 before it had answered: out of cheese"):
        await small("!crash")


@pytest.mark.parametrize(
    ("command", "said"), [("yes junk", "keeps printing what is not"), ("no-such-agent", "no-such-agent exited")]
)
async def test_a_command_that_is_no_agent_fails_at_once(turn, command, said):
    with pytest.raises(AgentError, match=said):
        await turn("acp", provider_options={"command": command})


async def test_a_command_that_ran_unasked_fails_a_turn_that_has_a_permission_callback(small):
    with pytest.raises(AgentError, match="ran shell without asking"):
        await small("!unasked Done.", hooks=Hooks(on_permission=lambda call: False))


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "claude does not speak the Agent Client Protocol"),
        ({"provider_options": {"comand": "x"}}, "'comand' is not a provider option"),
        ({"provider_options": {"command": 7}}, "'command' is wrong"),
        ({"provider_options": {**SMALL, "config": {"mode": "x"}}}, "no config option 'mode'"),
        ({"builtin_tools": ["read"]}, "cannot honour builtin_tools"),
        ({"instructions_mode": "replace"}, "cannot honour instructions_mode"),
    ],
)
async def test_what_cannot_work_is_refused_by_name(turn, fields, said):
    with pytest.raises(InputError, match=said):
        await turn("acp", **fields)


@pytest.mark.parametrize(
    ("name", "flags"), [("gemini", "--acp"), ("opencode", "acp"), ("goose", "acp"), ("codex-acp", "")]
)
async def test_a_known_agent_gets_its_flag_and_no_other_agents_key(turn, program, environ, work, name, flags):
    environ |= {"GEMINI_API_KEY": "dummy", "GOOSE_PROVIDER": "openai"}
    agent = program(name, f'echo "$* [$GEMINI_API_KEY]" > called; exec {sys.executable} {SMALL_AGENT}')
    await turn("acp", agent_binary=agent)
    assert (work / "called").read_text() == f"{flags} [{'dummy' if name == 'gemini' else ''}]\n"


@pytest.mark.parametrize(
    ("name", "token"), [("gemini", ".gemini/oauth_creds.json"), ("qwen", ".qwen/oauth_creds.json")]
)
def test_a_login_on_disk_is_used_in_place_and_masked(program, tmp_path, name, token):
    environ, binary = {"HOME": str(tmp_path)}, program(name, "")
    with pytest.raises(UnfitError, match=f"{name} has no login"):
        backends.check("acp", environ, agent_binary=binary)
    (tmp_path / token).parent.mkdir()
    (tmp_path / token).write_text("{}")
    login = backends.check("acp", environ, agent_binary=binary)
    assert (login.kind, login.in_place, login.folders) == ("subscription", True, ((tmp_path / token).parent,))
    assert tmp_path / token in backends.secret_files(environ)


def test_no_agent_has_live_usage_even_where_its_family_has():
    assert not backends.info("acp", "claude-agent-acp").live_usage
