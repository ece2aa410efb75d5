"""The scripted model as an HTTP server on loopback."""

import contextlib
import json
import socket
import socketserver
import tempfile
import threading
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

from inspan.testing import replies
from inspan.testing.player import Player
from inspan.testing.request import Api, Request
from inspan_core.job.script import Script, Step
from inspan_worker import backends
from inspan_worker.backends.mock import refusals

ScriptLike = Script | Sequence[Step | Mapping[str, Any]]

KEY = "scripted-model-dummy-key"
MODEL = "gpt-4.1"
APIS: dict[str, Api] = {"/messages": "messages", "/chat/completions": "chat", "/responses": "responses"}
APIS |= {":generateContent": "gemini", ":streamGenerateContent": "gemini"}
CONTEXT_FULL = "prompt is too long: this model's maximum context length is 1000 tokens"
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "COPILOT_AUTO_UPDATE": "false",
    "COPILOT_OFFLINE": "true",
    "COPILOT_SKIP_CLI_DOWNLOAD": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "INSPAN_EMBEDDINGS": "off",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_PROXY": "127.0.0.1,localhost",
    "QWEN_USAGE_STATISTICS_ENABLED": "false",
    "no_proxy": "127.0.0.1,localhost",
    "npm_config_update_notifier": "false",
}
# Laid over a real environment, these must leave no variable or settings file that leads a runtime elsewhere.
HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME")
REAL_LOGINS = (
    *backends.cloud_switches(),
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "INSPAN_CHAT_CLIENT"),
    *(f"COPILOT_PROVIDER_{name}" for name in ("TYPE", "TRANSPORT", "API_KEY_COMMAND", "BEARER_TOKEN", "HEADERS")),
)
CODEX_CONFIG = """\
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "OPENAI_API_KEY" }}
"""


class ScriptedModel:
    """Serves scripts as Anthropic Messages, OpenAI chat completions and Responses, and Gemini, streaming or not.

        with ScriptedModel({"add a README": [{"shell": "echo hi > README"}, {"say": "Added."}]}) as model:
            subprocess.run(["inspan", "run", "job.yaml"], env={**os.environ, **model.environ()})

    A conversation gets the script whose key is in its first prompt: the longest, if there are several. A script
    without a key serves every conversation. Each reply reports 1,000 tokens in and 100 out.
    """

    def __init__(self, scripts: Mapping[str, ScriptLike | Mapping[str, Any]] | ScriptLike = ()) -> None:
        self.requests: list[Request] = []
        self.url = ""
        self._players: dict[str, Player] = {}
        self._closing = threading.Event()
        if not isinstance(scripts, Mapping):
            scripts = {"": scripts} if scripts else {}
        for key, script in scripts.items():
            self.add(key, script)

    def add(self, key: str, script: ScriptLike | Mapping[str, Any]) -> None:
        """Add or replace a script, also while serving."""
        self._players = {**self._players, key: Player(Script.model_validate(script))}

    def environ(self) -> dict[str, str]:
        """Return the variables that point every SDK and CLI here, and keep them off the network."""
        return {
            **OFFLINE,
            **dict.fromkeys(REAL_LOGINS, ""),
            **{name: str(self._homes / name) for name in HOMES},
            **dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "COPILOT_PROVIDER_API_KEY"], KEY),
            **dict.fromkeys(["OPENAI_BASE_URL", "COPILOT_PROVIDER_BASE_URL"], f"{self.url}/v1"),
            **dict.fromkeys(["COPILOT_MODEL", "MICROSOFT_AGENT_MODEL"], MODEL),
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
            "ANTHROPIC_BASE_URL": self.url,
            "MINI_MODEL": f"openai/{MODEL}",
        }

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            server = cleanup.enter_context(_Server(("127.0.0.1", 0), _Handler))
            server.model = self
            self.url = f"http://127.0.0.1:{server.server_address[1]}"
            self._homes = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            for name in HOMES:
                (self._homes / name).mkdir()
            (self._homes / "CODEX_HOME" / "config.toml").write_text(CODEX_CONFIG.format(model=MODEL, url=self.url))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            cleanup.callback(server.shutdown)
            cleanup.callback(self._closing.set)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN
    model: ScriptedModel


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # an agent was stopped in the middle of a reply
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if self.headers.get("upgrade"):  # with any other status, Codex tries its WebSocket for seconds
            return self._send(426, replies.error(426, "The scripted model speaks only HTTP."))
        if not self.path.partition("?")[0].endswith("/models"):
            return self._send(404, replies.error(404, f"The scripted model has no {self.path}."))
        return self._send(200, {"object": "list", "data": [{"id": MODEL, "object": "model"}], "has_more": False})

    def do_POST(self) -> None:
        model = self.server.model
        body = self.rfile.read(size := int(self.headers.get("content-length", 0)))
        if len(body) < size:
            raise ConnectionAbortedError
        api = next((api for ending, api in APIS.items() if self.path.partition("?")[0].endswith(ending)), None)
        if not api:
            return self._send(404, replies.error(404, f"The scripted model has no {self.path}."))
        request = Request(api, self.path, {key.lower(): value for key, value in self.headers.items()}, json.loads(body))
        model.requests.append(request)
        prompt, players = request.prompt, model._players
        if not (keys := [key for key in players if key in prompt]):
            return self._send(400, replies.error(400, f"No script's key is in this prompt: {prompt[-300:]}"))
        player = players[max(keys, key=len)]
        if complaint := player.complaint(request):
            return self._send(400, replies.error(400, complaint))
        return self._play(request, player)

    def _play(self, request: Request, player: Player) -> None:
        index = player.next_index(request)
        step = player.script.step(index)
        self.server.model._closing.wait(player.script.wait_s(step))
        if step.error == "context":
            return self._send(400, replies.error(400, CONTEXT_FULL, "context_length_exceeded"))
        if step.error in refusals.ANTHROPIC:
            refusal = (refusals.ANTHROPIC if request.api == "messages" else refusals.OPENAI)[step.error]
            error = {"type": refusal.type, "message": refusal.message, "code": refusal.code, "param": None}
            return self._send(refusal.status, {"type": "error", "error": error})
        if isinstance(step.error, int):
            return self._send(step.error, replies.error(step.error, step.message), step.retry_after_s)
        cut = step.error == "cut"
        reply = replies.Reply(request.model, ["This reply ", "is cut "]) if cut else player.reply(request, index)
        whole, events = replies.RENDER[request.api](reply)
        if not request.streams:
            return self._chunked("application/json", [json.dumps(whole)[: 20 if cut else None]], cut)
        lines = [f"event: {event['type']}\n{_data(event)}" for event in events if "type" in event]
        lines = lines or [*map(_data, events), *["data: [DONE]\n\n"] * (request.api == "chat")]
        return self._chunked("text/event-stream", lines[:3] if cut else lines, cut, player.script.chunk_delay_s)

    def _send(self, status: int, body: replies.Json, retry_after_s: float | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if retry_after_s is not None:
            self.send_header("retry-after", f"{retry_after_s:g}")
        self.end_headers()
        self.wfile.write(data)

    def _chunked(self, content_type: str, pieces: list[str], cut: bool, delay_s: float = 0) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in map(str.encode, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.server.model._closing.wait(delay_s)
        if cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _data(event: replies.Json) -> str:
    return f"data: {json.dumps(event)}\n\n"
