import secrets
import sys
from pathlib import Path

import pytest

import runtimes
from harness import RedisServer
from inspan import Memory, create_agent
from inspan_core.facts.embedder import MODEL_FILE, TOKENIZER_FILE
from inspan_core.settings import Settings


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("facts") / "redis")
    yield server
    server.kill()


@pytest.fixture(scope="session")
def embeddings():
    """A folder with the default model, in a hub cache that outlives the tests."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cache = Path(sys.prefix, "hub")
    for name in (MODEL_FILE, TOKENIZER_FILE):
        path = try_to_load_from_cache(Settings.embeddings, name, cache)
        path = path or hf_hub_download(Settings.embeddings, name, cache_dir=cache)
    return str(Path(path).parent)


@pytest.fixture
def name(server, scratch_environment, monkeypatch):
    """A new namespace in the shared Redis, which is searched by words alone."""
    monkeypatch.setenv("INSPAN_URL", server.url)
    monkeypatch.setenv("INSPAN_EMBEDDINGS", "off")
    return f"memory-{secrets.token_hex(4)}"


@pytest.fixture
def memory(name):
    return Memory(name)


@pytest.fixture
def make_agent(name, scripted_model, tmp_path):
    """Make agents that share `memory`, in a clean environment that points at the scripted model."""
    agents = []
    base = runtimes.environ(scripted_model, tmp_path / "home") | {"EVAL_MODEL": "openai/gpt-4.1-mini"}

    def make(sdk="mini", env=None, **options):
        agents.append(create_agent(name, sdk, cwd=tmp_path, environ=base | (env or {}), **options))
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()
