"""The `codex` backend in a sandboxed fleet."""

import json

import runtimes
from harness import wait_for
from waiting import wait_until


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


def test_another_worker_goes_on_with_the_conversation_of_a_killed_one(cluster, model, repo, tmp_path):
    stall = f"[ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'never')}; }}"
    steps = [{"shell": "echo one >> a; printf egret-%s seen"}, {"shell": stall}, {"shell": "echo two >> a"}]
    model.add("Crash with codex.", [*steps, {"say": "Done."}])
    quick = {"INSPAN_LEASE": "3", "INSPAN_CHECKPOINT": "0.3", "INSPAN_SANDBOX": "required"}
    doomed = cluster.start_worker("codex", **runtimes.environ(model, tmp_path / "first"), **quick)
    run = cluster.submit(repo, {"id": "a", "task": "Crash with codex.", "backend": "codex"})
    wait_until(lambda: b"/never" in (run.record.blobs.conversation("a") or b""))
    doomed.kill()
    cluster.start_worker("codex", **runtimes.environ(model, tmp_path / "second"), **quick)
    assert repo.show(run.wait()["a"].branch, "a") == "one\ntwo"
    requests = [request for request in model.requests if "Crash with codex." in request.prompt]
    assert len(requests) == 4 and "egret-seen" in requests[-1].text
