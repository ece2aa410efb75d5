import asyncio
import gc
import subprocess
import sys

import pytest
from pydantic import BaseModel, field_validator

from inspan import AgentError, InputError, UnfitError, create_agent
from inspan.agent import ToolCall
from waiting import is_alive, pid_in, wait_until

COUNT = [{"say": "one"}, {"say": "two"}, {"say": "three"}]
DAEMON = [{"shell": "sleep 600 & echo $! > pid"}]


def test_an_agent_outlives_event_loops_and_needs_no_redis(model, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_HOME", str(tmp_path / "unused"))
    model.add("", COUNT)
    with create_agent("a", "claude", cwd=tmp_path) as agent:
        answers = [asyncio.run(agent.run("Go.")), agent.run_sync("Go."), asyncio.run(agent.run("Go."))]
    assert [answer.response for answer in answers] == ["one", "two", "three"]
    assert not (tmp_path / "unused").exists()


async def test_sync_methods_work_inside_a_running_loop():
    async def double(number: int) -> int:
        return number * 2

    script = [{"tool": "double", "arguments": {"number": 4}}]
    with create_agent("a", "mock", script=script, tools=[double]) as agent:
        assert agent.run_sync("Go.").reasoning_trace[-1].output == "8"
    with pytest.raises(InputError, match="This agent is closed"):
        await agent.run("Go.")


async def test_turns_that_are_asked_for_together_take_turns():
    async with create_agent("a", "mock", script={"steps": COUNT, "delay_s": 0.01}) as agent:
        results = await asyncio.gather(*(agent.run("Go.") for _ in COUNT))
    assert [result.response for result in results] == ["one", "two", "three"]


async def test_leaving_a_stream_stops_the_agent(tmp_path):
    async with create_agent("a", "mock", cwd=tmp_path, script=[{"shell": "echo $$ > pid; exec sleep 600"}]) as agent:
        async for event in agent.stream("Go."):
            if isinstance(event, ToolCall):
                shell = pid_in(tmp_path / "pid")
                break
        await asyncio.to_thread(wait_until, lambda: not is_alive(shell))
        assert (await agent.run("Go on.")).response == "Done."


def test_an_agent_that_nobody_closes_leaves_no_process(tmp_path):
    agent = create_agent("a", "mock", cwd=tmp_path, script=DAEMON)
    agent.run_sync("Go.")
    daemon = pid_in(tmp_path / "pid")
    assert is_alive(daemon)
    del agent
    gc.collect()
    wait_until(lambda: not is_alive(daemon))


def test_a_program_can_exit_without_closing_its_agent(model, tmp_path):
    model.add("", DAEMON)
    program = "import inspan; agent = inspan.create_agent('a', 'claude'); print(agent.run_sync('Go.').response)"
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "Done.\n", "")
    wait_until(lambda: not is_alive(pid_in(tmp_path / "pid")))


@pytest.mark.parametrize(
    ("command", "verify", "achieved"),
    [
        ("true", None, True),
        ("false", None, False),
        ("true", "test -e made", False),
        ("touch made; false", "ls made", True),
    ],
)
def test_the_agents_word_does_not_decide_whether_the_goal_is_achieved(command, verify, achieved, tmp_path):
    with create_agent("a", "mock", cwd=tmp_path, script=[{"shell": command}, {"say": "Success!"}]) as agent:
        assert agent.run_sync("Go.", verify=verify).goal_achieved is achieved


async def test_a_models_own_validator_gets_the_one_repair():
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def is_even(cls, number):
            assert number % 2 == 0, "odd"
            return number

    async with create_agent("a", "mock", script=[{"say": {"number": number}} for number in (1, 2, 3, 5, 6)]) as agent:
        assert await agent.run_structured("Go.", Even) == Even(number=2)
        with pytest.raises(AgentError, match="odd"):
            await agent.run_structured("Go.", Even)


@pytest.mark.parametrize(
    ("sdk", "options", "message"),
    [
        ("clade", {}, "Did you mean 'claude'"),
        ("mock", {"mcp_server": {}}, "Did you mean 'mcp_servers'"),
        ("mock", {"builtin_tools": ["bash"]}, "'shell', 'read'"),
        ("mock", {"max_turns": 0}, "whole number from 1"),
        ("mock", {"cwd": "/nowhere"}, "not a directory"),
        ("mock", {"tools": [lambda: 1]}, "'<lambda>' is not valid"),
        ("mock", {"session": b"junk"}, "cannot resume"),
        ("cli", {"on_permission": bool}, "cannot honour on_permission"),
    ],
)
def test_bad_input_is_refused_at_once(sdk, options, message):
    with pytest.raises(InputError, match=message):
        create_agent("a", sdk, **options)


async def test_a_wrong_schema_an_empty_task_and_a_missing_login_are_named(tmp_path):
    async with create_agent("a", "mock") as agent:
        with pytest.raises(InputError, match="schema is not valid"):
            await agent.run_structured("Go.", {"type": "thing"})
        with pytest.raises(InputError, match="prompt is empty"):
            await agent.run(" ")
    async with create_agent("a", "claude", environ={"HOME": str(tmp_path)}) as agent:
        with pytest.raises(UnfitError, match="Claude has no login"):
            await agent.run("Go.")
