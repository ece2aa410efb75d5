"""Workers that die, freeze or stop, and a Redis that goes away or fills up."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest
import redis

from harness import Cluster, Repo, agent, executable, log_of, wait_for, wait_for_state
from inspan import Fleet
from inspan.prune import Pruning
from inspan_core.ledger import workers
from inspan_core.ledger.ledger import key
from waiting import is_alive, pid_in, wait_until

QUICK = {"INSPAN_LEASE": "3", "INSPAN_CHECKPOINT": "0.2"}


def two_steps(tmp_path):
    """An agent whose second step, on the first attempt, starts a daemon and waits for the file `go`."""
    daemon = f"(setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 600' &); {wait_for(tmp_path / 'go')}"
    return agent(
        "echo one >> steps", f"[ $INSPAN_ATTEMPT != 1 ] || {{ {daemon}; }}", "echo three >> steps", id="a", attempts=1
    )


def wait_for_checkpoint(run, tmp_path):
    daemon = pid_in(tmp_path / "pid")
    wait_until(lambda: run.status()["a"].kept_commit and (run.record.blobs.conversation("a") or b"").endswith(b"2"))
    return daemon


def clock_passes(cluster, seconds):
    until = cluster.redis.client.time()[0] + seconds
    wait_until(lambda: cluster.redis.client.time()[0] > until)


def signal_all(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):  # a short command, such as a checkpoint's git, has ended
            process.send_signal(number)


def write_through(client):
    """While a slow disk syncs, `everysec` holds acknowledged writes back for up to 2 s, and a kill loses them."""
    client.config_set("appendfsync", "no")


def test_a_killed_workers_work_goes_on_elsewhere_from_its_checkpoint(cluster, repo, tmp_path):
    doomed = cluster.start_worker("mock", **QUICK)
    run = cluster.submit(repo, two_steps(tmp_path))
    daemon = wait_for_checkpoint(run, tmp_path)
    family = psutil.Process(doomed.pid).children(recursive=True)
    cluster.start_worker("mock", **QUICK)
    doomed.kill()
    wait_until(lambda: not any(map(is_alive, [daemon, *(it.pid for it in family)])))
    result = run.wait()["a"]
    assert (result.state, result.attempts, repo.show(result.commit, "steps")) == ("done", 2, "one\nthree")
    assert result.incidents == [f"its worker {doomed.name} was lost"]


@pytest.mark.parametrize("how", ["sigterm", "drain"])
def test_a_worker_that_is_stopped_hands_its_work_over_at_once(cluster, repo, tmp_path, how):
    leaving = cluster.start_worker("mock", INSPAN_LEASE="600")
    run = cluster.submit(repo, two_steps(tmp_path))
    daemon = pid_in(tmp_path / "pid")
    leaving.terminate() if how == "sigterm" else cluster.fleet.drain(leaving.name)
    assert leaving.wait() == 0 and not is_alive(daemon) and not cluster.fleet.workers()
    cluster.start_worker("mock")
    assert repo.show(run.wait()["a"].commit, "steps") == "one\nthree"


def test_a_worker_lost_during_the_gate_costs_no_second_turn(cluster, repo, tmp_path):
    """`a` is gated in a trial. `b` has nothing to land, so it is gated in its attempt."""
    doomed = cluster.start_worker("mock", **QUICK)
    in_trial = f"[ ! -e turns ] || ! mkdir {tmp_path}/gating-a || sleep 600"
    in_attempt = f'[ "$INSPAN_ATTEMPT" != 1 ] || ! mkdir {tmp_path}/gating-b || sleep 600'
    run = cluster.submit(
        repo,
        agent("echo turn >> turns", id="a", say="Once.", verify=in_trial),
        agent(f"echo turn >> {tmp_path}/turns", id="b", say="Once.", expect="any", verify=in_attempt),
    )
    wait_until(lambda: len(list(tmp_path.glob("gating-*"))) == 2)
    doomed.kill()
    cluster.start_worker("mock", **QUICK)
    a, b = run.wait().workstreams
    assert (a.verified, a.answer, repo.show(a.commit, "turns")) == (True, "Once.", "turn")
    assert (b.state, b.answer, (tmp_path / "turns").read_text()) == ("done", "Once.", "turn\n")


def test_a_frozen_workers_agents_are_stopped_and_its_writes_refused(cluster, repo, tmp_path):
    frozen = cluster.start_worker("mock", **QUICK)
    run = cluster.submit(repo, two_steps(tmp_path))
    daemon = wait_for_checkpoint(run, tmp_path)
    cluster.start_worker("mock", **QUICK)
    frozen.send_signal(signal.SIGSTOP)
    before = run.wait()
    wait_until(lambda: not is_alive(daemon))
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: "Gave up" in frozen.log.read_text())
    assert run.status() == before and before["a"].attempts == 2


def test_a_sleep_of_the_whole_machine_charges_no_attempt_and_no_timeout(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock", **QUICK)
    run = cluster.submit(repo, two_steps(tmp_path) | {"timeout": 6, "idle_timeout": 6})
    daemon = pid_in(tmp_path / "pid")
    family = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
    signal_all(family, signal.SIGSTOP)
    clock_passes(cluster, 6)
    signal_all(family, signal.SIGCONT)
    wait_until(lambda: cluster.fleet.workers())
    assert is_alive(daemon)
    (tmp_path / "go").touch()
    assert (run.wait().state, run.status()["a"].attempts) == ("done", 1)


@pytest.mark.parametrize("fault", ["restart", "cut", "wipe"])
def test_trouble_with_redis_kills_no_worker_and_no_waiting_client_and_reruns_nothing(cluster, user, tmp_path, fault):
    write_through(cluster.redis.client)
    worker = cluster.start_worker("mock", slots=2)
    work = agent(
        f"echo x >> {tmp_path}/starts; {wait_for(tmp_path / 'go')}; touch $INSPAN_WORKSTREAM", id="w", each=list("abcd")
    )
    client = user.start("run", user.job(work), INSPAN_URL=cluster.url)
    wait_until(lambda: (tmp_path / "starts").exists() and len((tmp_path / "starts").read_text().split()) == 2)
    if fault == "restart":
        cluster.redis.kill()
        (tmp_path / "go").touch()
        wait_until(lambda: "Cannot renew" in worker.log.read_text())
        cluster.redis.start()
    elif fault == "cut":
        cluster.redis.client.client_kill_filter(_type="normal")
        cluster.redis.client.client_kill_filter(_type="pubsub")
    else:
        cluster.redis.client.delete(*cluster.redis.client.keys(key("celery", "*")))
    (tmp_path / "go").touch()
    output = client.communicate()
    assert (client.returncode, worker.poll()) == (0, None), output
    assert len((tmp_path / "starts").read_text().split()) == 4


def test_a_busy_worker_survives_restarts_of_redis(cluster):
    """kombu 5.7 crashes when a connection breaks while it holds a message: see broker.Channel."""
    write_through(cluster.redis.client)
    worker = cluster.start_worker("mock", INSPAN_LEASE="5")
    run = cluster.submit("none", {"id": "w", "each": range(600), "task": "x", "backend": "mock"})
    for done in (50, 200, 350):
        wait_until(lambda done=done: int(run.record.field("n:done") or 0) >= done)
        cluster.redis.kill()
        cluster.redis.start()
    assert (run.wait().state, worker.poll()) == ("done", None)


def test_a_local_run_survives_the_death_of_its_redis_and_its_worker(user, tmp_path):
    client = user.start("run", user.job(two_steps(tmp_path)), **QUICK)
    pid_in(tmp_path / "pid")
    folder = str(tmp_path / "inspan")
    write_through(Fleet(home=folder).ledger.redis)
    wait_until(lambda: user.json("status")["workstreams"][0]["kept_commit"])
    [worker] = user.json("workers")["workers"]
    [server] = [it for it in psutil.Process(client.pid).children() if it.cwd() == f"{folder}/redis"]
    os.kill(worker["pid"], signal.SIGKILL)
    server.kill()
    output = client.communicate()
    assert client.returncode == 0 and "was lost" in output[0], output


def test_a_dead_local_workers_lease_is_not_waited_out(user, tmp_path):
    client = user.start("run", user.job(two_steps(tmp_path)), INSPAN_LEASE="3600")
    pid_in(tmp_path / "pid")
    [worker] = user.json("workers")["workers"]
    os.kill(worker["pid"], signal.SIGKILL)
    output = client.communicate(timeout=60)
    assert client.returncode == 0 and "was lost" in output[0], output


def test_a_workstream_that_keeps_killing_its_worker_is_stopped(user, tmp_path):
    worker = f"$({sys.executable} -m inspan workers --json | grep -o '\"pid\": [0-9]*' | tail -1 | cut -d' ' -f2)"
    killer = executable(tmp_path / "agent", f"until kill -9 {worker}; do :; done; sleep 600")
    job = user.job({"task": "x", "agent_binary": str(killer)}, workspace={"env": ["INSPAN_HOME"]})
    assert "4 workers were lost" in user.inspan("run", job, status=1, INSPAN_LEASE="2").stdout


def test_a_full_redis_stores_running_work_and_says_why_nothing_starts(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock")
    first = agent(f"touch {tmp_path}/began; {wait_for(tmp_path / 'go')}; touch a", id="a")
    run = cluster.submit(repo, first, agent("touch b", id="b", needs="a"))
    wait_until((tmp_path / "began").exists)
    cluster.redis.client.config_set("maxmemory", 1)
    wait_until(lambda: workers.is_full(run.record.ledger))
    (tmp_path / "go").touch()
    assert "memory in Redis" in wait_for_state(run, "b", "ready").reason
    assert run.status()["a"].commit
    with pytest.raises(redis.exceptions.OutOfMemoryError):
        cluster.submit("none", agent())
    cluster.redis.client.config_set("maxmemory", 0)
    assert (run.wait().state, worker.poll()) == ("done", None)


def test_a_full_disk_is_named_and_loses_no_stored_work(cluster, repo, tmp_path):
    (tmp_path / "small").mkdir()
    prefix = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", tmp_path / "small"]
    cramped = cluster.start_worker("mock", prefix=prefix, INSPAN_HOME=str(tmp_path / "small"), **QUICK)
    fill = f"[ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'go')}; cat /dev/urandom > filler; }}"
    run = cluster.submit(repo, agent("echo saved > a", fill, id="a", attempts=1))
    wait_until(lambda: b"+saved" in run.diff("a"))
    (tmp_path / "go").touch()
    waiting = wait_for_state(run, "a", "ready")
    assert "is full" in waiting.reason and "workspace is kept" in waiting.reason
    cluster.start_worker("mock")
    assert repo.show(run.wait()["a"].commit, "a") == "saved"
    cluster.fleet.drain(cramped.name)


def test_an_agent_that_prints_a_gigabyte_exhausts_neither_worker_nor_redis(cluster, tmp_path):
    worker = cluster.start_worker("cli")
    flood = executable(tmp_path / "flood", "yes 'a line of output' | head -c 1000000000; echo the end")
    run = cluster.submit("none", {"id": "a", "task": "x", "agent_binary": flood})
    result = run.wait()["a"]
    assert result.state == "done" and len(result.answer) <= 256_000
    assert (
        psutil.Process(worker.pid).memory_info().rss < 400e6 and cluster.redis.client.info()["used_memory_peak"] < 60e6
    )
    assert any("log ends here" in text for text in log_of(run, "note"))


def test_redis_works_with_tls_and_an_acl_user(tmp_path, repo):
    certificate, private = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", private, "-out", certificate], check=True, capture_output=True)
    cluster = Cluster(
        tmp_path / "cluster", "--tls-cert-file", certificate, "--tls-key-file", private, "--tls-auth-clients", "no"
    )
    try:
        client, port = cluster.redis.client, cluster.redis.port
        client.execute_command("ACL", "SETUSER", "fleet", "on", ">p@ss/word", "~inspan:*", "&*", "+@all", "-@admin")
        client.config_set("requirepass", "other")
        client.config_set("port", 0)
        client.config_set("tls-port", port)
        cluster.url = f"rediss://fleet:p%40ss%2Fword@localhost:{port}/2?ssl_ca_certs={certificate}"
        cluster.start_worker("mock")
        assert cluster.run(repo, agent("touch a")).state == "done"
    finally:
        cluster.close()


def test_work_goes_to_branches_in_the_cache_when_redis_forgets_its_run(cluster, repo, user, tmp_path):
    worker = cluster.start_worker("mock", INSPAN_CHECKPOINT="600", INSPAN_LEASE="3")
    pruned = cluster.submit(repo, agent("touch delivered"), branch="earlier")
    assert pruned.wait().state == "done" and pruned.record.delete()
    clock_passes(cluster, 2)
    working = agent(f"touch second {tmp_path}/wrote; sleep 600", id="b", needs="a")
    cluster.submit(repo, agent("touch first", id="a"), working)
    wait_until((tmp_path / "wrote").exists)
    cluster.redis.client.flushall()
    wait_until(lambda: [len(it.kept) for it in cluster.fleet.workers()] == [2])
    shown = user.inspan("workers", INSPAN_URL=cluster.url).stdout
    kept = {name: Repo(cache).files(ref) for name, ref, cache in re.findall(r"/(\w) is on (\S+) in (\S+)", shown)}
    assert ("first" in kept["a"], "second" in kept["b"]) == (True, True)
    assert worker.log.read_text().count("is on unsaved/") == 2


@pytest.mark.parametrize("when", ["while it works", "when it is done"])
def test_work_goes_to_a_branch_in_the_cache_when_redis_stays_away(cluster, repo, tmp_path, when):
    worker = cluster.start_worker("mock", INSPAN_OUTAGE="1", INSPAN_CHECKPOINT="600", INSPAN_LEASE="600")
    commands = [f"echo precious > a; touch {tmp_path}/wrote; {wait_for(tmp_path / 'go')}"]
    if when == "while it works":
        commands.append("sleep 600")
    cluster.submit(repo, agent(*commands, id="a"))
    wait_until((tmp_path / "wrote").exists)
    cluster.redis.kill()
    (tmp_path / "go").touch()
    branch, cache = wait_until(lambda: re.search(r"is on (unsaved/\S+) in (\S+)", worker.log.read_text())).groups()
    assert Repo(cache).show(branch, "a") == "precious"
    cluster.redis.start()
    pruning = Pruning(worker.home)
    pruning.prune_host()
    assert branch in str(pruning.pruned.kept) and Repo(cache).show(branch, "a") == "precious"
