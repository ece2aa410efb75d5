"""An agent's own event loop, as callers on other loops, threads and processes meet it."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest

from inspan import create_agent
from waiting import is_alive, pid_in

STUBBORN = [{"shell": "trap '' TERM; echo $$ > pid; exec sleep 600"}]


def python(program, folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", program], cwd=folder, text=True, **pipes)


async def test_a_cancelled_call_returns_only_when_its_processes_are_gone(tmp_path):
    async with create_agent("a", "mock", cwd=tmp_path, script=STUBBORN) as agent:
        call = asyncio.create_task(agent.run("Go."))
        shell = await asyncio.to_thread(pid_in, tmp_path / "pid")
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert not is_alive(shell)


def test_ctrl_c_ends_the_processes_of_a_sync_call_and_the_agent_goes_on(tmp_path):
    program = f"""
import inspan, pathlib, psutil, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
agent = inspan.create_agent("a", "mock", script={STUBBORN})
try:
    agent.run_sync("Go.")
except KeyboardInterrupt:
    print(psutil.pid_exists(int(pathlib.Path("pid").read_text())), agent.run_sync("Go on.").response)
"""
    with python(program, tmp_path) as process:
        pid_in(tmp_path / "pid")
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("False Done.\n", "")


def test_a_fork_has_agents_of_its_own_and_leaves_its_parents_alone(tmp_path):
    program = """
import inspan, os, sys
script = [{"shell": "sleep 600 & echo $! > pid"}, {"say": "Begun."}, {"shell": "kill -0 $(cat pid)"}]
parent = inspan.create_agent("a", "mock", script=script)
parent.run_sync("Go.")
if not os.fork():
    print(inspan.create_agent("b", "mock", script=[{"say": "Forked."}]).run_sync("Go.").response)
    sys.exit()
os.wait()
print(parent.run_sync("Go on.").goal_achieved)
"""
    with python(program, tmp_path) as process:
        assert process.communicate()[0] == "Forked.\nTrue\n"


def test_a_program_ends_while_a_tool_blocks_the_agents_loop(tmp_path):
    program = """
import inspan, threading
entered = threading.Event()
async def block() -> None:
    entered.set()
    threading.Event().wait()
agent = inspan.create_agent("a", "mock", script=[{"tool": "block"}], tools=[block])
threading.Thread(target=agent.run_sync, args=["Go."], daemon=True).start()
entered.wait()
"""
    with python(program, tmp_path) as process:
        assert process.wait(60) == 0


def test_an_async_tool_of_a_sync_call_can_await_another_agent_but_not_block_on_it():
    async def awaiting() -> str:
        return (await other.run("Go.")).response

    async def blocking() -> str:
        return other.run_sync("Go.").response

    script = [{"tool": "awaiting"}, {"tool": "blocking"}]
    with (
        create_agent("b", "mock", script=[{"say": "Here."}]) as other,
        create_agent("a", "mock", script=script, tools=[awaiting, blocking]) as agent,
    ):
        trace = agent.run_sync("Go.").reasoning_trace
    assert trace[1].output == "Here."
    assert "Await instead" in trace[3].output


def test_each_turns_async_tools_run_on_the_loop_that_awaits_it():
    async def where() -> str:
        return threading.current_thread().name

    def ask():
        result = asyncio.run(agent.run("Go."))
        seen[threading.current_thread().name] = result.reasoning_trace[-1].output

    seen = {}
    script = {"steps": [{"tool": "where"}, {"say": "Done."}], "loop": True, "delay_s": 0.05}
    with create_agent("a", "mock", script=script, tools=[where]) as agent:
        callers = [threading.Thread(target=ask, name=name) for name in ("one", "two")]
        for caller in callers:
            caller.start()
        for caller in callers:
            caller.join()
    assert seen == {"one": "one", "two": "two"}
