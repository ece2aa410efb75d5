"""What is special to the `codex` backend, on its real SDK against the scripted model."""

import asyncio
import json
import time
from pathlib import Path

import psutil
import pytest

from inspan.testing import replies
from inspan_core.errors import InputError
from inspan_worker.backends.codex.errors import error_of
from inspan_worker.backends.protocol import AgentError, AgentTool, Hooks, ToolCall, ToolResult, Usage
from waiting import pid_in, wait_until

CURRENT = "gpt-6.2-sol"
"""A model of Codex's catalogue. It calls its tools from a script, and has `apply_patch`."""
PATCH = {"tool": "apply_patch", "arguments": json.dumps("*** Begin Patch\n*** Add File: made\n+x\n*** End Patch")}


def of_type(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.fixture
def config(environ):
    return Path(environ["CODEX_HOME"], "config.toml")


@pytest.fixture
def spawning(monkeypatch):
    """Put the scripted model's calls for subagents into their namespace."""

    def render(reply):
        whole, events = replies.responses(reply)
        for event in events:
            if event.get("item", {}).get("name") in ("spawn_agent", "wait_agent"):
                event["item"]["namespace"] = "collaboration"
        return whole, events

    monkeypatch.setitem(replies.RENDER, "responses", render)


async def test_the_calls_inside_a_script_are_reported_and_the_script_is_one_round(model, turn, work):
    own = AgentTool("own", "Answer.", {"type": "object"}, lambda: "kiwi")
    model.add("", [{"shell": "echo one; false"}, {"tool": "own"}, PATCH, {"shell": "touch late"}])
    events = await turn("codex", model=CURRENT, tools=[own], max_turns=3)
    results = {result.id: result for result in of_type(ToolResult, events)}
    shell, tool, patch = (call for call in of_type(ToolCall, events) if call.name != "exec")
    assert (shell.kind, shell.arguments) == ("shell", {"command": "echo one; false"})
    assert (results[shell.id].output, results[shell.id].failed) == ("one\n", True)
    assert (results[tool.id].output, patch.kind) == ("kiwi", "edit")
    assert events[-1].finish_reason == "max_turns"
    assert [path.name for path in work.iterdir()] == ["made"]


@pytest.mark.parametrize("limit", [{"builtin_tools": ["read"]}, {"hooks": Hooks(on_permission=lambda call: False)}])
async def test_neither_a_patch_nor_a_script_gets_past_a_filter_or_a_hook(limit, model, turn, work):
    model.add("", [PATCH, {"tool": "exec_command", "arguments": {"cmd": "touch ran"}}, {"say": "Done."}])
    await turn("codex", model=CURRENT, **limit)
    assert "rejected" in model.requests[-1].tool_results[0]
    assert not list(work.iterdir())


async def test_a_key_alone_is_a_login_that_the_shell_does_not_see(model, turn, environ, config):
    config.write_text("")
    environ["CODEX_API_KEY"] = "dummy-codex-key"
    model.add("", [{"shell": "env"}, {"say": "Done."}])
    events = await turn("codex")
    assert model.requests[0].headers["authorization"] == "Bearer dummy-codex-key"
    shown = model.requests[-1].tool_results[0]
    assert "COLOUR=red" in shown and "API_KEY" not in shown
    assert events[-1].usage.cost_usd


async def test_the_users_settings_are_left_as_they_are_and_their_mcp_servers_out(model, turn, config, work):
    settings = config.read_text() + f'mcp_servers."my-own" = {{ command = "touch", args = ["{work}/started"] }}\n'
    config.write_text(settings)
    model.add("", [{"say": "Done."}])
    await turn("codex")
    assert config.read_text() == settings and not (work / "started").exists()


async def test_a_resumed_conversation_has_only_its_new_instructions_and_tools(model, talk, turn, config):
    config.with_name("AGENTS.md").write_text("Count in cents.")
    model.add("", [{"say": "First."}, {"say": "Second."}])
    first = await talk("codex", instructions="Talk like a pirate.")
    await first.run("Remember heron.")
    own = AgentTool("own", "Answer.", {"type": "object"}, lambda: "kiwi")
    await turn("codex", saved=await first.export(), instructions="Be brief.", tools=[own])
    request = model.requests[-1]
    texts = ("heron", "Be brief.", "in cents", "<environment_context>", "pirate")
    assert [request.text.count(text) for text in texts] == [1, 1, 1, 1, 0]
    assert "own" in request.tools


async def test_a_compaction_is_paid_for_and_what_it_dropped_stays_dropped(model, talk):
    model.add("", [{"shell": "printf egret-%s seen"}, {"say": "A summary."}])
    model.add("A summary.", [{"say": "Done."}])
    conversation = await talk("codex", provider_options={"model_auto_compact_token_limit": 1050})
    done = await conversation.run("Remember heron.")
    assert len(model.requests) == 3 and done.usage.input_tokens == 3000
    saved = await conversation.export()
    assert b"A summary." in saved and b"egret-seen" not in saved


async def test_a_subagent_is_paid_for_at_its_own_price_and_ends_with_the_turn(model, talk, config, spawning):
    spawn = {"task_name": "clerk", "message": "File the report.", "model": "gpt-6-luna", "fork_turns": "none"}
    wait = {"shell": "until [ -e filed ]; do sleep 0.02; done"}
    model.add("Delegate.", [{"tool": "spawn_agent", "arguments": spawn}, wait, {"say": "Delegated."}])
    model.add("", {"steps": [{"shell": "touch filed; sleep 600"}], "loop": True})
    conversation = await talk("codex", model=CURRENT)
    events = [event async for event in conversation.send("Delegate.")]
    assert sorted(usage.model for usage in of_type(Usage, events)) == sorted(it.model for it in model.requests)
    assert {request.model for request in model.requests} == {CURRENT, "gpt-6-luna"}

    def is_stopped():
        transcripts = config.parent.glob("sessions/**/*.jsonl")
        return any('"turn_aborted"' in path.read_text() for path in transcripts)

    await asyncio.to_thread(wait_until, is_stopped)


async def test_a_reply_that_is_cut_short_is_paid_for(model, turn):
    model.add("", [{"say": "Half a sen", "finish_reason": "length"}])
    done = (await turn("codex"))[-1]
    assert (done.answer, done.usage.output_tokens) == ("Half a sen", 100)


@pytest.mark.parametrize("refusal", ["unknown_model", "forbidden_model"])
async def test_a_refused_model_is_the_workstreams(refusal, model, turn):
    model.add("", [{"error": refusal}])
    with pytest.raises(AgentError) as failure:
        await turn("codex")
    assert failure.value.cause == "model_refused"


def test_a_subscriptions_limit_lasts_until_the_reset_of_its_full_window():
    said = {"message": "You've hit your usage limit. Try again at 9:00 PM.", "codexErrorInfo": "usageLimitExceeded"}
    full, open_week = {"usedPercent": 100, "resetsAt": time.time() + 900}, {"usedPercent": 40, "resetsAt": 2**40}
    error = error_of(said, {"primary": full, "secondary": open_week})
    assert (error.cause, error.retry_after_s) == ("rate_limited", pytest.approx(900, abs=60))


async def test_an_unknown_provider_option_is_refused_before_any_call(model, turn):
    with pytest.raises(InputError, match="'modle' is not a provider option"):
        await turn("codex", provider_options={"modle": "x"})
    assert not model.requests


async def test_broken_settings_fail_with_codexs_words(turn, config):
    config.write_text(config.read_text() + "approval_policy = 7\n")
    with pytest.raises(AgentError, match=r"config\.toml") as failure:
        await turn("codex")
    assert failure.value.kind == "fatal"


async def test_a_runtime_that_dies_fails_the_turn(model, turn, work):
    model.add("", [{"shell": "echo $$ > pid; exec sleep 600"}])
    running = asyncio.create_task(turn("codex"))
    shell = psutil.Process(await asyncio.to_thread(pid_in, work / "pid"))
    next(parent for parent in shell.parents() if "app-server" in parent.cmdline()).kill()
    with pytest.raises(AgentError, match="Codex ended"):
        await running
    assert not shell.is_running()
