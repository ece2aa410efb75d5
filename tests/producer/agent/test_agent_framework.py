import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import agent_framework as af
import pytest
from pydantic import BaseModel

from inspan import AgentError, Fleet, Job, Workstream, create_agent
from inspan.agent import Usage
from inspan.agent_framework import FleetAgent, LiteLLMChatClient
from waiting import is_alive, pid_in, wait_until

HERE = Path(__file__).parent
LOOP = [{"tool": "add", "arguments": {"a": 1, "b": 2}}, {"tool": "add", "arguments": {"a": 3, "b": 4}}, {"say": "7"}]
# In a process of its own, because a tracer provider can be set only once.
TRACED = """
import asyncio, json
import agent_framework as af
from agent_framework.observability import enable_instrumentation
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from inspan import create_agent
from inspan.agent_framework import LiteLLMChatClient

spans, provider, seen = InMemorySpanExporter(), TracerProvider(), []
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
enable_instrumentation()

def add(a: int, b: int) -> int:
    return a + b

@af.chat_middleware
async def count(context, call_next):
    seen.append(len(context.messages))
    await call_next()

def report(answer):
    chats = [span for span in spans.get_finished_spans() if span.name.startswith("chat ")]
    print(json.dumps([answer, seen, [span.attributes["gen_ai.usage.input_tokens"] for span in chats]]))
    spans.clear(), seen.clear()

async def main():
    agent = LiteLLMChatClient("anthropic/claude-sonnet-5", middleware=[count]).as_agent(tools=[add])
    report((await agent.run("Add.")).text)
    report("".join([update.text async for update in agent.run("Add.", stream=True)]))
    async with create_agent("a", "microsoft", tools=[add], provider_options={"middleware": [count]}) as ours:
        report((await ours.run("Add.")).response)

asyncio.run(main())
"""


@pytest.fixture
def own_agents(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE))
    monkeypatch.setenv(
        "INSPAN_AGENTS", "counter=own_agents:Counter, cautious=own_agents:cautious, adder=own_agents:adder"
    )


def test_each_model_call_of_a_tool_loop_passes_the_middleware_and_gets_its_own_span(model):
    model.add("", LOOP)
    lines = subprocess.check_output([sys.executable, "-c", TRACED], text=True).splitlines()
    assert list(map(json.loads, lines)) == [["7", [1, 3, 5], [1000, 1000, 1000]]] * 3
    assert [request.body.get("stream", False) for request in model.requests[:6]] == [False] * 3 + [True] * 3
    assert model.requests[2].tool_results == ["3", "7"]


async def test_the_chat_client_passes_options_parses_typed_answers_and_raises_the_frameworks_error(model):
    class Sum(BaseModel):
        total: int

    model.add("", [{"error": 500}, {"say": {"total": 7}}])
    agent = LiteLLMChatClient("openai/gpt-4.1").as_agent(instructions="Be exact.")
    with pytest.raises(af.exceptions.ChatClientException, match="scripted error"):
        await agent.run("Add.")
    assert (await agent.run("Add.", options={"response_format": Sum, "temperature": 0.5})).value == Sum(total=7)
    assert (model.requests[-1].system, model.requests[-1].body["temperature"]) == ("Be exact.", 0.5)


async def test_fleet_agents_are_nodes_of_a_streaming_workflow(inspan_fleet):
    writer = FleetAgent(inspan_fleet, name="writer", backend="mock", agent={"script": [{"say": "A heron stands."}]})
    echo = FleetAgent(inspan_fleet, name="echo", backend="mock")
    workflow = af.WorkflowBuilder(start_executor=writer).add_edge(writer, echo).build()
    updates = [event.data async for event in workflow.run("Write a line.", stream=True) if event.type == "output"]
    heard = "".join(update.text for update in updates if update.author_name == "echo")
    assert "[user]\nWrite a line.\n\n[writer]\nA heron stands." in heard


async def test_a_fleet_agents_session_holds_its_history_and_its_branch(model, inspan_fleet, repo):
    model.add("First", [{"shell": "echo 1 >> log"}, {"say": "Wrote one."}])
    model.add("Wrote one.", [{"shell": "echo 2 >> log"}, {"say": "Wrote two."}])
    agent = FleetAgent(inspan_fleet, backend="copilot", repo=repo.path, verify="test -s log")
    session = agent.create_session()
    await agent.run("First", session=session)
    moved = af.AgentSession.from_dict(json.loads(json.dumps(session.to_dict())))
    response = await agent.run("Second", session=moved)
    assert [message.text for message in moved.state["inspan"]["messages"]] == [
        "First",
        "Wrote one.",
        "Second",
        "Wrote two.",
    ]
    assert (response.text, response.additional_properties["verified"]) == ("Wrote two.", True)
    assert repo.show(response.additional_properties["branch"], "log") == "1\n2"


async def test_a_fleet_agents_failed_turn_raises_and_a_cancelled_one_stops_its_run(inspan_fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_SANDBOX", "off")  # the test has to see the agent's process id
    with pytest.raises(AgentError, match=r"is failed.*no such dial"):
        script = [{"error": 400, "message": "no such dial"}]
        await FleetAgent(backend="mock", attempts=1, agent={"script": script}).run("Go.")
    script = [{"shell": f"echo $$ > {tmp_path}/pid; exec sleep 600"}]
    running = asyncio.ensure_future(FleetAgent(backend="mock", agent={"script": script}).run("Go."))
    shell = await asyncio.to_thread(pid_in, tmp_path / "pid")
    running.cancel()
    await asyncio.wait([running])
    wait_until(lambda: inspan_fleet.run().status().state == "cancelled" and not is_alive(shell))


async def test_a_turn_that_is_cancelled_while_it_submits_leaves_no_run_going(inspan_fleet):
    submitted, cancelled = asyncio.Event(), asyncio.Event()

    class SlowFleet(Fleet):
        async def submit_async(self, job):
            run = await super().submit_async(job)
            submitted.set()
            await cancelled.wait()
            return run

    agent = FleetAgent(SlowFleet(), backend="mock", agent={"script": [{"say": "Late.", "delay_s": 600}]})
    running = asyncio.ensure_future(agent.run("Go."))
    await submitted.wait()
    running.cancel()
    cancelled.set()
    await asyncio.wait([running])
    wait_until(lambda: inspan_fleet.run().status().state == "cancelled")


def test_a_worker_serves_a_users_own_agent_and_chat_client(own_agents, inspan_fleet, repo, monkeypatch):
    monkeypatch.setenv("INSPAN_CHAT_CLIENT", "own_agents:Toucher")
    workstreams = [
        Workstream(id="agent", task="Hello.", backend="counter", expect="answer"),
        Workstream(id="client", task="Touch.", backend="microsoft"),
    ]
    result = inspan_fleet.submit(Job(repo=repo, workstreams=workstreams)).wait(120)
    assert result["agent"].answer.startswith("Turn 1: Hello.")
    assert "touched" in repo.files(result["client"].commit)


def test_a_served_agent_keeps_its_session(own_agents):
    with create_agent("a", "counter") as first:
        first.run_sync("Go.")
        saved = first.export_session()
    with create_agent("a", "counter", session=saved) as second:
        assert second.run_sync("Again.").response == "Turn 2: Again."


async def test_a_served_agents_calls_are_counted_one_by_one_and_though_the_turn_fails(own_agents, model):
    counted = []

    async def run(script):
        model.add("", script)
        async with create_agent("a", "adder") as agent:
            async for event in agent.stream("Add."):
                if isinstance(event, Usage):
                    counted.append((len(model.requests), event.input_tokens))

    await run(LOOP)
    with pytest.raises(AgentError, match="scripted error"):
        await run([LOOP[0], {"error": 400}])
    assert counted == [(1, 1000), (2, 1000), (3, 1000), (4, 1000)]


def test_an_agent_that_stops_for_an_approval_has_failed(own_agents):
    with create_agent("a", "cautious") as agent, pytest.raises(AgentError, match="wait for an approval"):
        agent.run_sync("Go.")


def test_a_chat_client_without_the_frameworks_layers_is_given_them(own_agents, tmp_path):
    environ = {"PATH": os.defpath, "INSPAN_CHAT_CLIENT": "own_agents:Bare"}
    with create_agent("a", "microsoft", cwd=tmp_path, environ=environ) as agent:
        assert agent.run_sync("Go.").response == "Touched."
    assert (tmp_path / "touched").exists()
