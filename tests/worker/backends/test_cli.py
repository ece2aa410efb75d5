import asyncio
from pathlib import Path

import pytest

from inspan_core.errors import InputError
from inspan_worker.backends.protocol import AgentError, Text, ToolCall, ToolResult
from runtimes import AGENTS, CLIS
from waiting import is_alive, pid_in

PROMPT = '--version "quoted" `touch hacked` $HOME\nsecond line'


@pytest.mark.parametrize("binary", CLIS)
async def test_a_real_cli_works_in_the_workspace_with_only_the_guards_environment(binary, model, environ, turn, work):
    environ["WORKER_SECRET"] = "hidden"
    for profile in (".profile", ".bashrc"):
        Path(environ["HOME"], profile).write_text("export WORKER_SECRET=from-a-profile PATH=/elsewhere:$PATH\n")
    (work / "AGENTS.md").write_text("Indent by seven.")
    (work / "CLAUDE.md").write_text("Name things in Latin.")
    show = """sh -c 'echo "$COLOUR [$WORKER_SECRET] $PATH"' > seen; git init -q; echo shown"""
    model.add("", [{"shell": show}, {"say": "Finished."}])

    events = await turn("cli", PROMPT + "x" * 140_000, agent_binary=binary)

    colour, secret, path = (work / "seen").read_text().split()
    assert (colour, secret) == ("red", "[]")
    assert path.index(f"{work}/.venv/bin") < path.index("/usr/bin") and "/elsewhere" not in path
    assert (work / ".git/HEAD").exists() and not (work / "hacked").exists()
    assert PROMPT in model.requests[0].prompt
    assert [model.requests[-1].text.count(text) for text in ("Indent by seven.", "in Latin.")] == [1, 1]
    call, result = (event for event in events if isinstance(event, ToolCall | ToolResult))
    assert call.kind == "shell" and "shown" in result.output
    assert (events[-1].answer, events[-1].usage.input_tokens) == ("Finished.", 2000) and events[-1].usage.cost_usd > 0


@pytest.mark.parametrize("binary", CLIS)
async def test_a_real_cli_gives_up_on_a_refused_login_after_a_few_requests(binary, model, turn):
    model.add("", [{"error": 401}])
    with pytest.raises(AgentError) as failure:
        await turn("cli", agent_binary=binary)
    assert failure.value.kind == "auth" and len(model.requests) < 6  # left alone, codex makes 6 and claude 11


@pytest.mark.parametrize("binary", CLIS)
async def test_cancelling_a_real_cli_ends_its_shell(binary, model, turn, work):
    model.add("", [{"shell": "echo $$ > pid; exec sleep 600"}])
    running = asyncio.create_task(turn("cli", agent_binary=binary, model="claude-haiku-4-5"))
    shell = await asyncio.to_thread(pid_in, work / "pid")
    running.cancel()
    await asyncio.wait([running])
    assert not is_alive(shell) and model.requests[0].model == "claude-haiku-4-5"


@pytest.mark.parametrize(
    ("binary", "arguments"),
    [
        ("claude", "-p --output-format=stream-json --verbose --permission-mode=manual"),
        ("copilot", "--output-format=json"),
    ],
)
async def test_a_cli_that_was_denied_its_tools_and_reports_success_has_failed(binary, arguments, model, program, turn):
    model.add("", [{"shell": "touch made"}, {"say": "All done!"}])
    without_leave = program(f"strict-{binary}", f"exec {AGENTS / binary} {arguments}")
    with pytest.raises(AgentError, match="denied every tool"):
        await turn("cli", agent_binary=without_leave)


async def test_any_other_binary_gets_the_prompt_as_one_argument_and_no_key(program, turn, work):
    agent = program("my-agent", 'printf %s "$2" > prompt; echo "$# $1 [$OPENAI_API_KEY]"; echo noise >&2')
    events = await turn("cli", PROMPT, agent_binary=agent)
    assert (work / "prompt").read_text() == PROMPT
    assert Text("2 -p []\n") in events
    assert (events[-1].answer, events[-1].usage.cost_usd) == ("2 -p []", None)


async def test_a_wrapper_that_is_named_after_a_family_may_answer_in_plain_text(program, turn):
    assert (await turn("cli", agent_binary=program("team-codex", 'echo "$1: $(cat)"')))[-1].answer == "exec: Go."


@pytest.mark.parametrize("name", ["my-agent", "my-claude"])
async def test_a_binary_that_fails_is_quoted(name, program, turn):
    with pytest.raises(AgentError, match=f"{name} exited with status 3: out of cheese"):
        await turn("cli", agent_binary=program(name, "echo out of cheese >&2; exit 3"))


async def test_what_an_unknown_binary_cannot_be_given_is_refused(turn):
    with pytest.raises(AgentError, match="at most 128 KB"):
        await turn("cli", "x" * 200_000, agent_binary="true")
    with pytest.raises(InputError, match="Leave the model out"):
        await turn("cli", agent_binary="true", model="gpt-5")
