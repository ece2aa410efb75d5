"""The private Redis that an agent starts for its memory stops with it, unless anything else has come to use it."""

import contextlib
import gc
import subprocess
import sys

import pytest

from harness import agent as workstream
from harness import wait_for
from inspan import Fleet, Job, Memory, create_agent
from waiting import wait_until

STORE = [{"tool": "store_fact", "arguments": {"fact": "Kept."}}, {"say": "Done."}]
OPEN = "import inspan; agent = inspan.create_agent('a', 'mock'); agent.memory.add('Kept.')"


@pytest.fixture(autouse=True)
def server(user, monkeypatch):
    for name in ("INSPAN_HOME", "INSPAN_EMBEDDINGS", "INSPAN_SANDBOX"):
        monkeypatch.setenv(name, user.env[name])
    return Fleet().local


def remembering():
    agent = create_agent("a", "mock", script=STORE)
    agent.run_sync("Store it.")
    return agent


def python(program):
    return subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def texts(memory):
    return [fact.text for fact in memory]


def test_closing_stops_it_and_the_facts_survive(server):
    with remembering() as agent:
        assert server.is_running
    assert not server.is_running
    assert texts(agent.memory) == texts(Memory("a")) == ["Kept."]


async def test_aclose_stops_it(server):
    await remembering().aclose()
    assert not server.is_running


def test_an_agent_that_is_collected_stops_it(server):
    remembering()
    gc.collect()
    wait_until(lambda: not server.is_running)
    assert texts(Memory("a")) == ["Kept."]


def test_the_end_of_the_program_stops_it(server):
    subprocess.run([sys.executable, "-c", OPEN], check=True)
    assert not server.is_running
    assert texts(Memory("a")) == ["Kept."]


def test_one_that_was_running_before_stays(server, user):
    user.inspan("workers")
    remembering().close()
    assert server.is_running


def test_one_that_a_command_has_used_stays(server, user):
    with remembering():
        user.inspan("workers")
    assert server.is_running


def test_one_that_the_callers_memory_has_used_stays():
    with remembering():
        memory = Memory("a")
        memory.add("Mine.")
    assert texts(memory) == ["Kept.", "Mine."]


def test_a_run_goes_on_that_was_submitted_through_the_agents_own_fleet(server, tmp_path):
    with remembering() as agent:
        run = agent.memory.fleet.submit(Job(repo="none", workstreams=[workstream(wait_for(tmp_path / "go"))]))
    assert server.is_running
    (tmp_path / "go").touch()
    assert run.wait().state == "done"


def test_a_client_that_has_outlived_an_earlier_one_keeps_it():
    memory = Memory("a")
    memory.add("Mine.")
    Fleet().down()
    with remembering():
        assert len(memory) == 2
    assert texts(memory) == ["Mine.", "Kept."]


def test_the_last_agent_to_close_stops_it_in_whichever_process(server):
    first, second = remembering(), remembering()
    with python(f"{OPEN}; print(flush=True); input(); print(len(agent.memory)); agent.close()") as other:
        other.stdout.readline()
        first.close()
        assert texts(second.memory) == ["Kept."]
        second.close()
        assert other.communicate("\n")[0] == "1\n"
    assert not server.is_running


def test_an_agent_that_was_killed_does_not_keep_it(server):
    with python(f"{OPEN}; print(flush=True); input()") as other:
        other.stdout.readline()
        other.kill()
    remembering().close()
    assert not server.is_running


def test_a_fork_that_ends_leaves_it_to_its_parent(server):
    with python(f"{OPEN}; import os, sys; os.fork() or sys.exit(); os.wait(); print(len(agent.memory))") as parent:
        assert parent.communicate()[0] == "1\n"
    assert not server.is_running


def test_processes_that_start_and_close_at_once_lose_nothing(server):
    program = """
import inspan, os
print(flush=True)
input()
for number in range(10):
    with inspan.create_agent("a", "mock") as agent:
        agent.memory.add(f"Fact {number} of {os.getpid()}.")
"""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(python(program)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(file=process.stdin, flush=True)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert not server.is_running
    assert len(Memory("a")) == 30
