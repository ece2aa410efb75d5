import contextlib

import pytest

import runtimes
from inspan.testing import ScriptedModel
from inspan_core.job.agent_options import AgentOptions
from inspan_worker.backends.protocol import Setup
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.process.guard import Guard


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def environ(model, tmp_path):
    return runtimes.environ(model, tmp_path / "home")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def program(tmp_path):
    """Write a shell script, and return its path."""

    def write(name, text):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    return write


@pytest.fixture
async def talk(environ, work):
    """Open a conversation as the worker does. Keywords are fields of Setup or of AgentOptions."""
    async with contextlib.AsyncExitStack() as stack:

        async def open_conversation(backend, saved=None, **fields):
            options = {name: fields.pop(name) for name in fields.keys() & AgentOptions.model_fields.keys()}
            env = {"PATH": f"{work}/.venv/bin:{environ['PATH']}", "HOME": environ["HOME"], "COLOUR": "red"}
            guard = await stack.enter_async_context(Guard(work, env))
            setup = Setup(guard, environ, options=AgentOptions(**options), **fields)
            return await stack.enter_async_context(Conversation(backend, setup, saved))

        yield open_conversation


@pytest.fixture
def turn(talk):
    """Run one turn, and return its events."""

    async def run(backend, prompt="Go.", **fields):
        conversation = await talk(backend, **fields)
        return [event async for event in conversation.send(prompt)]

    return run
