"""The `codex` backend in a sandboxed fleet."""

import json

import pytest

import runtimes
from harness import wait_for_state

pytestmark = pytest.mark.xdist_group("real-agents")


def test_a_login_is_used_in_place_and_a_budget_stops_it(user, model, tmp_path):
    model.add("Spend on codex.", {"steps": [{"shell": "sleep 0.2; echo x >> made"}], "loop": True})
    home = tmp_path / "codex-home"
    home.mkdir()
    settings = f'model = "gpt-6.2-sol"\nopenai_base_url = "{model.url}/v1"\n'
    (home / "config.toml").write_text(settings)
    (home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy-key-of-the-login"}))
    (home / "thread_history_1.sqlite").write_text("The sandbox hides this.")
    env = runtimes.environ(model, user.env["HOME"]) | {"CODEX_HOME": str(home), "INSPAN_SANDBOX": "required"}
    job = user.job({"id": "a", "task": "Spend on codex.", "backend": "codex"}, budget=0.005)
    [result] = user.json("run", job, status=1, **env)["workstreams"]
    requests = [request for request in model.requests if "Spend on codex." in request.prompt]
    assert "budget of $0.005 is spent" in result["reason"] and result["tokens"] == len(requests) * 1100
    assert result["cost_usd"] * (len(requests) - 1) / len(requests) < 0.005
    assert requests[0].headers["authorization"] == "Bearer dummy-key-of-the-login"
    assert (home / "config.toml").read_text() == settings


def test_the_next_attempt_goes_on_with_a_conversation_from_the_sandbox(sdks, model):
    question = {"tool": "ask_user", "arguments": {"question": "Which colour?"}}
    model.add("Ask with codex.", [{"shell": "printf egret-%s seen"}, question, {"say": "Thanks."}])
    run = sdks.submit("none", {"id": "a", "task": "Ask with codex.", "backend": "codex"})
    wait_for_state(run, "a", "asking")
    run.tell("a", "Ultramarine.")
    assert run.wait()["a"].answer == "Thanks."
    requests = [request for request in model.requests if "Ask with codex." in request.prompt]
    assert len(requests) == 3 and "egret-seen" in requests[-1].text and "Ultramarine." in requests[-1].text
