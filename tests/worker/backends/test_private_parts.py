"""What inspan reads of other packages that is no public interface. Run these before raising an upper bound."""

import ast
import importlib.util
import inspect
import json
from pathlib import Path

import agent_framework as af
import pytest
import simpleeval

from inspan_core.errors import UnfitError
from inspan_worker.backends import prices
from inspan_worker.backends.claude import claude
from inspan_worker.backends.claude import login as claude_login
from inspan_worker.backends.claude.spending import Tokens, Total


def broke(package, what, reader):
    return f"{package} has changed: {what}. {reader} reads that; adapt it, or keep the bound in pyproject.toml."


@pytest.fixture
def transcript(model, talk):
    """Return the entries of the transcript of a turn with one tool call."""

    async def of(backend):
        model.add("", [{"shell": "echo hello"}, {"say": "Done."}])
        conversation = await talk(backend)
        await conversation.run("Go.")
        await conversation.close()
        exported = await conversation.export() or b""
        return [json.loads(line) for line in exported.splitlines()[1:]]

    return of


def test_claudes_sdk_bundles_its_program():
    try:
        claude_login.find_program({"PATH": ""})
    except UnfitError:
        pytest.fail(broke("claude-agent-sdk", "it has no _bundled/claude", "backends/claude/login.py"))


async def test_claudes_transcript_has_the_place_and_the_form_that_resuming_needs(transcript):
    def message(what):
        return broke("claude-agent-sdk", what, "backends/claude/claude.py")

    entries = [entry for entry in await transcript("claude") if "message" in entry]
    assert entries, message("no user message is in projects/*/SESSION.jsonl")
    fields = {"type", "uuid", "parentUuid", "sessionId", "timestamp", "cwd", "version", "isSidechain"}
    missing = fields - entries[-1].keys()
    assert not missing, message(f"a transcript entry lacks {sorted(missing)}")
    blocks = [block for entry in entries for block in entry["message"]["content"] if isinstance(block, dict)]
    calls = {block.get("id") for block in blocks if block.get("type") == "tool_use"}
    assert calls, message("the transcript has no tool_use block")
    answered = {block.get("tool_use_id") for block in blocks if block.get("type") == "tool_result"}
    assert calls == answered, message("a tool_result does not name its call in tool_use_id")


async def test_claude_tells_its_total_when_asked(model, talk):
    model.add("", [{"say": "Done."}])
    conversation = await talk("claude")
    done = await conversation.run("Go.")
    total = await claude._total(conversation._runtime.backend.client)
    expected = Total(Tokens(1000, 100), pytest.approx(done.usage.cost_usd, abs=1e-4))
    what = "the control request get_session_cost gives another text"
    assert total == expected, broke("claude-agent-sdk", what, "backends/claude/spending.py")


async def test_copilots_transcript_has_the_place_and_the_form_that_resuming_needs(transcript):
    def message(what):
        return broke("github-copilot-sdk", what, "backends/copilot/copilot.py")

    entries = await transcript("copilot")
    assert entries, message("no user.message is in session-state/SESSION/events.jsonl")
    assert "sessionId" in entries[0].get("data", {}), message("the transcript's first event has no data.sessionId")


def test_copilots_sdk_downloads_its_runtime_to_the_folder_that_is_searched():
    package = Path(importlib.util.find_spec("copilot").origin).parent
    source = "".join(path.read_text() for path in package.glob("*.py"))
    for part in ("github-copilot-sdk", "cli", "prebuilds"):
        what = f"{part!r} is no longer in the path of its downloads"
        assert f'"{part}"' in source, broke("github-copilot-sdk", what, "backends/copilot/login.py")


@pytest.mark.parametrize(
    "field",
    [
        "litellm_provider",
        "input_cost_per_token",
        "output_cost_per_token",
        "cache_read_input_token_cost",
        "cache_creation_input_token_cost",
        "cache_creation_input_token_cost_above_1hr",
    ],
)
def test_litellms_price_file_has_the_fields_of_a_price(field):
    try:
        facts = prices.facts("claude-sonnet-5")
    except (OSError, ValueError, AttributeError) as error:
        pytest.fail(broke("litellm", f"its price file cannot be read ({error})", "backends/prices.py"))
    assert field in facts, broke("litellm", f"its price file has no {field} for claude-sonnet-5", "backends/prices.py")


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("_inner_get_response", {"messages", "stream", "options"}), ("_build_response_stream", {"response_format"})],
)
def test_agent_frameworks_chat_client_has_the_private_methods_that_ours_use(method, parameters):
    found = getattr(af.BaseChatClient, method, lambda: None)
    what = f"BaseChatClient has no {method} that takes {sorted(parameters)}"
    message = broke("agent-framework-core", what, "backends/microsoft/litellm_chat_client.py")
    assert parameters <= inspect.signature(found).parameters.keys(), message


def test_simpleeval_walks_an_expression_by_its_table_of_nodes():
    evaluator = simpleeval.SimpleEval()
    evaluator.nodes[ast.Constant] = lambda node: 7
    assert evaluator.eval("1") == 7, broke("simpleeval", "`nodes` does not decide", "memory/arithmetic.py")
    assert hasattr(evaluator, "_eval"), broke("simpleeval", "it has no `_eval`", "job/recipes/conditions.py")
