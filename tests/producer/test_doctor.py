"""`inspan doctor` and `inspan models`."""

import runtimes
from harness import Cluster, agent
from inspan.testing import ScriptedModel


def troubles(document, status="failed"):
    found = [check for check in document["checks"] if check["status"] == status]
    assert all(check["fix"] for check in found), found
    return [f"{check['name']}: {check['found']} -> {check['fix']}" for check in found]


def test_a_fit_machine_passes_and_hears_which_variables_are_dropped(user):
    del user.env["PYTHONPATH"]  # the harness's own, which would be named too
    shown = user.inspan(
        "doctor", user.job(agent()), DATABASE_URL="postgres://secret", OPENAI_API_KEY="dummy-key"
    ).stdout
    assert "do not get DATABASE_URL;" in shown and "secret" not in shown and "dummy-key" not in shown
    assert "paid by OPENAI_API_KEY" in shown and "a run starts its own for mock" in shown
    assert "Fix: Run `claude` and log in" in shown and "failed" not in shown


def test_a_local_job_fails_for_a_missing_login_or_variable(user):
    job = user.job({"task": "x", "backend": "claude"}, verify="psql $DATABASE_URL", workspace={"env": ["NPM_TOKEN"]})
    used, unset, login = troubles(user.json("doctor", job, status=3, DATABASE_URL="postgres://"))
    assert "env: [DATABASE_URL]" in used and "NPM_TOKEN" in unset and "ANTHROPIC_API_KEY" in login


def test_a_careless_redis_and_a_missing_worker_each_come_with_their_fix(user, tmp_path):
    cluster = Cluster(tmp_path / "cluster", "--maxmemory-policy", "allkeys-lru")
    try:
        cluster.redis.client.config_set("appendonly", "no")
        document = user.json("doctor", user.job(agent()), status=3, INSPAN_URL=cluster.url)
    finally:
        cluster.close()
    eviction, worker = troubles(document)
    assert "maxmemory-policy noeviction" in eviction and "inspan worker --backend mock" in worker
    assert "appendonly yes" in troubles(document, "warning")[0]

    gone = user.json("doctor", status=3, INSPAN_URL=f"unix://:secret@{tmp_path}/gone", PATH="/nowhere")
    redis, git = troubles(gone)
    assert "correct INSPAN_URL" in redis and "secret" not in redis and "no git" in git


def test_models_lists_what_each_backend_can_use_and_why_another_cannot(user, tmp_path):
    with ScriptedModel([{"say": "Hello."}]) as model:
        user.env = runtimes.environ(model, tmp_path / "home")
        listed = user.json("models", "--backend=claude,copilot,mock")["backends"]
    assert listed["mock"] == {"models": ["mock-model"], "error": None}
    assert listed["claude"]["models"] and listed["copilot"]["models"]
    user.env = {"HOME": str(tmp_path / "home"), "PATH": ""}
    assert "mini\n  (none) There is no model and no key" in user.inspan("models").stdout
    assert "Did you mean 'mini'?" in user.inspan("models", "--backend=minni", status=2).stderr
