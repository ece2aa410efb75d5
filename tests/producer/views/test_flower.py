"""Flower, through a browser."""

import contextlib
import re

import httpx2
import pytest
from playwright.sync_api import expect

from harness import Cluster, agent, wait_for
from waiting import is_alive, pid_in, wait_until

HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@contextlib.contextmanager
def flower(user, **env):
    """Give a client for it, and the line that it printed."""
    process = user.start("flower", "--port=0", **env)
    try:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        with httpx2.Client(base_url=re.search(r"http://127.0.0.1:\d+", line)[0], trust_env=False, timeout=60) as http:
            yield http, line
    finally:
        process.terminate()
        errors = process.communicate()[1]
    assert process.returncode == 0 and "Traceback" not in errors, errors


@pytest.fixture
def locked_cluster(tmp_path):
    cluster = Cluster(tmp_path / "cluster", "--requirepass", "redis-secret")
    cluster.url = cluster.url.replace("//", "//:redis-secret@")
    yield cluster
    cluster.close()


def test_flower_shows_each_attempt_and_its_buttons_work(locked_cluster, user, browser, tmp_path):
    cluster, fleet = locked_cluster, locked_cluster.fleet
    doomed = cluster.start_worker("mock", slots=1, INSPAN_LEASE="3")
    orphan = cluster.submit("none", agent(f"[ $INSPAN_ATTEMPT = 2 ] || {{ {wait_for('never')}; }}", id="orphan"))
    wait_until(lambda: orphan.status()["orphan"].doing)
    doomed.kill()
    worker = cluster.start_worker("mock", slots=1)
    orphan.wait()
    fleet.cap("mock", 0)
    cluster.submit("none", agent(id="w", each=range(20))).cancel()  # its wake-ups find nothing to do
    fleet.cap("mock", None)
    steps = [{"shell": "true", "cost_usd": 0.5}, {"shell": f"echo $$ > {tmp_path}/pid; exec sleep 600 # {HOSTILE}"}]
    run = cluster.submit(
        "none",
        agent(id="red", verify=f"echo '{HOSTILE}'; false", attempts=1),
        agent(id="long", agent={"script": steps}),
        agent(wait_for(tmp_path / "go"), id="queued", each=[1, 2]),
    )
    sleeper = pid_in(tmp_path / "pid")

    with flower(user, INSPAN_URL=cluster.url, INSPAN_FLOWER_AUTH="me:flower-secret") as (http, line):
        assert "secret" not in line
        http.auth = ("me", "flower-secret")
        login = {"username": "me", "password": "flower-secret"}
        window = browser.new_context(http_credentials=login, base_url=str(http.base_url))
        page = window.new_page()

        def row(attempt):
            return page.locator(f'tr[id="{attempt}"]')

        wait_until(lambda: "sleep 600" in http.get("/api/tasks").text)
        page.goto("/tasks")
        expect(page.locator("#tasks-table tbody tr")).to_have_count(4)
        expect(row(f"{orphan.id}.orphan.1")).to_contain_text(re.compile(f"FAILURE.*its worker {doomed.name} was lost"))
        expect(row(f"{orphan.id}.orphan.2")).to_contain_text("SUCCESS")
        expect(row(f"{run.id}.red.1")).to_contain_text(re.compile(f"FAILURE.*gate red.*{re.escape(HOSTILE)}"))
        expect(row(f"{run.id}.long.1")).to_contain_text(re.compile(rf"{run.id}/long.*STARTED.*mock.*\$0.50.*sleep 600"))
        assert not page.locator("#tasks-table img").count()

        page.goto("/broker")
        expect(page.locator("tr", has_text="mock")).to_contain_text(re.compile(r"mock\s*2"))
        queues = http.get("/api/queues/length").json()["active_queues"]
        assert queues == [{"name": "mock", "messages": 2}] and "redis-secret" not in page.content()

        # Flower gives a worker one second to describe itself, and asks again at each visit.
        wait_until(lambda: f"/task/{run.id}.long.1" in http.get(f"/worker/{worker.name}").text)
        page.goto(f"/worker/{worker.name}")
        assert "redis-secret" not in page.content()
        page.fill("#pool-size", "2")
        page.click("#worker-pool-grow")
        wait_until(lambda: fleet.backlog()["mock"].running == 3)
        page.click("#worker-pool-shrink")
        wait_until(lambda: [it.slots for it in fleet.workers()] == [1])

        page.goto(f"/task/{run.id}.long.1")
        assert HOSTILE in page.inner_text("#task-page")
        page.click("#task-terminate")
        wait_until(lambda: run.status()["long"].state == "cancelled" and not is_alive(sleeper))
        wait_until(lambda: http.get(f"/api/task/info/{run.id}.long.1").json()["state"] == "REVOKED")
        assert http.post(f"/api/task/revoke/{orphan.id}.orphan.1").status_code == 409

        page.close()  # it reloads itself five seconds after Terminate, which would cut a navigation short
        page = window.new_page()
        page.goto(f"/worker/{worker.name}")
        page.click("#worker-group")
        with page.expect_response("**/api/worker/shutdown/*") as reply:
            page.click("#worker-shutdown")
        assert reply.value.status == 200
        assert worker.wait(60) == 0 and fleet.backlog()["mock"].ready == 2


def test_flower_makes_up_a_password_and_shows_a_local_run(user):
    with flower(user) as (http, line):
        for path in ("/", "/tasks", "/broker", "/metrics", "/api/tasks", "/api/queues/length"):
            assert http.get(path).status_code == http.get(path, auth=("inspan", "guess")).status_code == 401
        assert http.post("/api/task/revoke/any").status_code == 401
        http.auth = ("inspan", line.split()[-1])
        red = agent("touch b", id="b", needs="a", verify="test ! -e b", attempts=1)
        run = user.json("run", user.job(agent("touch a", id="a"), red), status=1)["run"]
        wait_until(lambda: http.get("/api/tasks").json().get(f"{run}.b.1", {}).get("state") == "FAILURE")
        assert http.get("/api/tasks").json()[f"{run}.a.1"]["state"] == "SUCCESS"
        assert 'inspan_attempts_total{backend="mock",outcome="succeeded"} 2.0' in http.get("/metrics").text
        assert "Choose another --port" in user.inspan("flower", "--port", http.base_url.port, status=3).stderr
    refusal = user.inspan("flower", status=2, INSPAN_FLOWER_AUTH="only-a-secret").stderr
    assert "user:password" in refusal and "only-a-secret" not in refusal
