"""Fixtures for users' own tests. pytest finds them when inspan is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from inspan.testing.scripted_model import ScriptedModel

if TYPE_CHECKING:
    from inspan.fleet import Fleet


@pytest.fixture
def inspan_fleet(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> "Iterator[Fleet]":
    """A fleet with a Redis and a home of its own. `Fleet()` and the `inspan` command find it too."""
    from inspan.fleet import Fleet  # here, since every pytest run on the machine imports this file

    monkeypatch.delenv("INSPAN_URL", raising=False)
    monkeypatch.setenv("INSPAN_HOME", str(tmp_path_factory.mktemp("inspan")))
    fleet = Fleet()
    yield fleet
    fleet.down()


@pytest.fixture
def scripted_model(monkeypatch: pytest.MonkeyPatch) -> Iterator[ScriptedModel]:
    """A scripted model that every backend uses by default. Give it scripts with `add`."""
    with ScriptedModel() as model:
        for name, value in model.environ().items():
            monkeypatch.setenv(name, value)
        yield model
