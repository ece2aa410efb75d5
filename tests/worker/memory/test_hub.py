"""Fetching the embedding model from a hub on loopback: one that is closed, silent or well."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import clean_env

FETCH = """
import sys
from inspan_core.facts import hub
hub.ANSWER_WITHIN_S = float(sys.argv[1])
try:
    print(*(file.read_text() for file in hub.fetch("acme/model", ["a", "b"])))
except hub.FetchError as error:
    print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", self.path[-1])
        self.send_header("Content-Length", "1")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.path[-1].encode())


@pytest.fixture
def server():
    """Its port is closed until it is activated, and silent until it serves."""
    with HTTPServer(("127.0.0.1", 0), Hub, bind_and_activate=False) as server:
        server.server_bind()
        yield server


@pytest.fixture
def fetch(server, tmp_path):
    env = clean_env(tmp_path) | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "DO_NOT_TRACK": "1"}

    def fetch(within_s=30):
        command = [sys.executable, "-c", FETCH, str(within_s)]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=60)

    return fetch


def test_a_closed_hub_is_asked_once_and_again_only_later(server, fetch, tmp_path):
    first = fetch()
    assert "refused" in first.stdout and first.stderr == ""  # where the hub's client would tell of its retries
    server.server_activate()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        assert fetch().stdout == first.stdout
        [failure] = tmp_path.rglob("*.failed")
        assert str(failure) in first.stdout
        os.utime(failure, (0, 0))
        assert fetch().stdout == "a b\n"
    finally:
        server.shutdown()


def test_a_silent_hub_is_given_up_and_the_next_process_does_not_connect(server, fetch):
    server.server_activate()
    said = fetch(within_s=0.5).stdout
    assert "To try now" in said
    server.socket.close()
    with socket.create_server(server.server_address) as listener:
        listener.setblocking(False)
        assert fetch().stdout == said
        with pytest.raises(BlockingIOError):
            listener.accept()
