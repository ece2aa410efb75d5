"""Tools, and the caller's say in them."""

import asyncio
import datetime
import sys
from pathlib import Path

from inspan.agent import AgentTool, Done, Event, Question, ToolCall, ToolResult
from inspan.testing.conformance.bench import Bench, Check
from inspan.testing.scripted_model import ScriptLike

NO_ARGUMENTS = {"type": "object", "properties": {}}


async def custom_tools(bench: Bench) -> None:
    """custom tools"""
    loop = asyncio.get_running_loop()

    def weekday(day: datetime.date) -> str:
        """Name the day of the week."""
        return day.strftime("%A")

    async def broken() -> None:
        assert asyncio.get_running_loop() is loop
        raise LookupError("no such drawer")

    script: ScriptLike = [
        {"tool": "weekday", "arguments": {"day": "2026-05-01"}},
        {"tool": "drawer"},
        {"say": "Friday."},
    ]
    result = await bench.agent(script, tools=[weekday, AgentTool("drawer", "Open.", NO_ARGUMENTS, broken)]).run("Go.")
    assert result.tools_used == ["weekday", "drawer"]
    assert [step.failed for step in result.reasoning_trace if isinstance(step, ToolResult)] == [False, True]
    assert "Friday" in bench.last.tool_results[0] and "no such drawer" in bench.last.tool_results[1]


async def mcp_servers(bench: Bench) -> None:
    """MCP servers"""
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("mcp_server.py"))],
        "env": {"WORD": "kiwi"},
    }
    script = [{"tool": "demo__variable", "arguments": {"name": name}} for name in ("WORD", "WORKER_SECRET")]
    await bench.agent([*script, {"say": "Done."}], mcp_servers={"demo": server}).run("Go.")
    assert "kiwi" in bench.last.tool_results[0] and "(unset)" in bench.last.tool_results[1]


async def builtin_tools(bench: Bench) -> None:
    """filter on built-in tools"""
    own = AgentTool("own", "Do nothing.", NO_ARGUMENTS, lambda: "nothing")
    await bench.agent([{"shell": "touch made"}, {"say": "Done."}], builtin_tools=["read"], tools=[own]).run("Go.")
    assert len(bench.last.tools) == 2 and not (bench.cwd / "made").exists()
    await bench.agent([{"say": "Done."}], builtin_tools=[]).run("Go.")
    assert not bench.last.tools


async def permissions(bench: Bench) -> None:
    """permission callback"""
    asked: list[ToolCall] = []

    def on_permission(call: ToolCall) -> bool:
        asked.append(call)
        return call.arguments.get("command") != "touch denied"

    pay = AgentTool("pay", "Pay.", NO_ARGUMENTS, (bench.cwd / "paid").touch, requires_approval=True)
    script: ScriptLike = [
        {"shell": "touch denied"},
        {"shell": "ls"},
        {"shell": "touch allowed"},
        {"tool": "pay"},
        {"say": "Done."},
    ]
    await bench.agent(script, tools=[pay], on_permission=on_permission).run("Go.")
    assert [call.kind or call.name for call in asked] == ["shell", "shell", "shell", "pay"]
    assert sorted(path.name for path in bench.cwd.iterdir()) == ["allowed", "paid"]
    assert "did not allow" in bench.last.text


async def ask_user(bench: Bench) -> None:
    """ask-user"""
    script: ScriptLike = [{"tool": "ask_user", "arguments": {"question": "Which colour?"}}, {"say": "Done."}]
    agent = bench.agent(script, on_question=lambda question: f"{question} Mauve.")
    assert Question("Which colour?") in [event async for event in agent.stream("Go.")]
    assert "Which colour? Mauve." in bench.last.tool_results[0]


async def headless(bench: Bench) -> None:
    """headless: nothing waits for a person"""
    pay = AgentTool("pay", "Pay.", NO_ARGUMENTS, (bench.cwd / "paid").touch, requires_approval=True)
    question = {"tool": "ask_user", "arguments": {"question": "May I?"}}
    script: ScriptLike = [
        question,
        {"tool": "pay"},
        {"shell": "mkdir .git; echo x > .git/x; touch ../outside"},
        {"say": "Done."},
    ]
    assert (await bench.agent(script, tools=[pay]).run("Go.")).response == "Done."
    assert not {"ask_user", "AskUserQuestion"} & bench.last.tools.keys()
    assert not (bench.cwd / "paid").exists()
    assert (bench.cwd / ".git/x").exists() and (bench.directory / "outside").exists()


async def hooks(bench: Bench) -> None:
    """hooks"""
    events: list[Event] = []
    failed: list[bool] = []

    def before_tool(call: ToolCall) -> str | None:
        if "crash" in call.arguments["command"]:
            raise ValueError("a bug in the hook")
        return "keep out of prod" if "prod" in call.arguments["command"] else None

    await bench.agent(
        [{"shell": "touch prod"}, {"shell": "touch crash"}, {"shell": "touch test"}, {"say": "Done."}],
        before_tool=before_tool,
        after_tool=lambda call, result: failed.append(result.failed),
        on_event=events.append,
    ).run("Go.")
    assert [path.name for path in bench.cwd.iterdir()] == ["test"]
    assert "keep out of prod" in bench.last.text
    assert failed == [True, True, False] and isinstance(events[-1], Done)


CHECKS: list[Check] = [custom_tools, mcp_servers, builtin_tools, permissions, ask_user, headless, hooks]
