import os

import pytest

import runtimes


@pytest.fixture
def model(scripted_model, tmp_path, monkeypatch):
    """The scripted model, with this process's environment swapped for a clean one that points at it."""
    clean = runtimes.environ(scripted_model, tmp_path / "home")
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "INSPAN_"))]:
        monkeypatch.delenv(name)
    for name, value in clean.items():
        monkeypatch.setenv(name, value)
    return scripted_model
