"""Fixtures for users' own tests. pytest finds them when inspan is installed."""

from collections.abc import Iterator

import pytest

import inspan
from inspan.testing.scripted_model import ScriptedModel


@pytest.fixture
def inspan_fleet(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> "Iterator[inspan.Fleet]":
    """A fleet with a Redis and a home of its own. `Fleet()` and the `inspan` command find it too."""
    monkeypatch.delenv("INSPAN_URL", raising=False)
    monkeypatch.setenv("INSPAN_HOME", str(tmp_path_factory.mktemp("inspan")))
    fleet = inspan.Fleet()
    yield fleet
    fleet.down()


@pytest.fixture
def scripted_model(monkeypatch: pytest.MonkeyPatch) -> Iterator[ScriptedModel]:
    """A scripted model that every backend uses by default. Give it scripts with `add`."""
    with ScriptedModel() as model:
        for name, value in model.environ().items():
            monkeypatch.setenv(name, value)
        yield model
