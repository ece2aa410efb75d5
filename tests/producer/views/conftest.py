import os

import pytest
from playwright.sync_api import sync_playwright

from programs import program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def browser(tmp_path):
    """Headless Chromium, which can resolve no name."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    arguments = [*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    env = {"HOME": str(tmp_path), "PATH": os.defpath}
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=arguments, env=env) as browser,
    ):
        yield browser
