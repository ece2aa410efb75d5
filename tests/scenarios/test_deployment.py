"""No Docker engine or cluster runs here: the files are validated, and their commands run as processes."""

import json
import re
import sys

import psutil
import pytest
from kubernetes_validate import utils as kubernetes
from ruamel.yaml import YAML

from harness import agent
from hosts import Network
from inspan_worker.backends import BUILT_IN
from programs import ROOT, output, program
from runtimes import AGENTS
from waiting import is_alive, pid_in, wait_until

SECRETS = {"REDIS_PASSWORD": "3f9c1d7e5a", "INSPAN_FLOWER_AUTH": "operator:77b2e0c4"}
TARGETS = set(re.findall(r"^FROM \S+ AS (\S+)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE))


@pytest.fixture
def network(tmp_path):
    network = Network(tmp_path)
    yield network
    network.close()


def compose(*overrides, **env):
    """The services as Compose resolves them, with `$$` as the container sees it."""
    files = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *overrides)]
    text = output(program("docker-compose"), "--env-file=/dev/null", *files, "config", "--format=json", env=env)
    services = json.loads(text.replace("$$", "$"))["services"]
    for service in services.values():
        service["environment"] = {name: value for name, value in service["environment"].items() if value is not None}
    return services


def bring_up(host, service, **env):
    """Start a service's command, and return when its health check passes."""
    process = host.start(service["command"], service["environment"] | env)
    wait_until(lambda: process.poll() is not None or is_healthy(host, service))
    assert process.poll() is None, process.log.read_text()
    return process


def is_healthy(host, service):
    form, *check = service["healthcheck"]["test"]
    return host.run(["sh", "-c", *check] if form == "CMD-SHELL" else check, service["environment"]).returncode == 0


def write_job(host, repo, *workstreams, **fields):
    (host.home / "job.json").write_text(json.dumps({"repo": str(repo.path), "workstreams": workstreams, **fields}))
    return "job.json"


def test_compose_has_a_worker_for_each_backend_and_is_closed_by_default():
    services = compose(**SECRETS)
    assert services.keys() == {"redis", "flower", *(f"worker-{name}" for name in BUILT_IN)}
    assert {port["host_ip"] for it in services.values() for port in it.get("ports", [])} == {"127.0.0.1"}
    assert {it["build"]["target"] for it in services.values() if "build" in it} <= TARGETS
    for name in BUILT_IN:
        worker = services[f"worker-{name}"]
        assert (worker["build"]["target"], worker["command"][3], worker["stop_grace_period"]) == (name, name, "2m0s")
        assert not worker.keys() & {"ports", "container_name"}, "either would keep it from scaling"
    for missing in SECRETS:
        with pytest.raises(AssertionError, match=f"put {missing}"):
            compose(**{name: value for name, value in SECRETS.items() if name != missing})


def test_the_compose_services_run_a_job_with_their_own_commands_and_environment(network, repo):
    services = compose(**SECRETS, SLOTS="2")
    redis, flower, worker = (network.host(name) for name in ("redis", "flower", "worker"))
    assert not is_healthy(redis, services["redis"])
    bring_up(redis, services["redis"])
    bring_up(flower, services["flower"])
    assert not is_healthy(worker, services["worker-mock"])
    working = bring_up(worker, services["worker-mock"])

    def inspan(*arguments):
        return flower.run(["inspan", *arguments, "--json"], services["flower"]["environment"])

    ran = inspan("run", write_job(flower, repo, agent("touch a", id="a"), verify="test -e a", branch="night"))
    assert ran.returncode == 0 and "a" in repo.files("night"), ran.stderr
    checks = {it["name"]: it["status"] for it in json.loads(inspan("doctor").stdout)["checks"]}
    assert [checks[name] for name in ("redis", "persistence", "eviction", "workers")] == ["ok"] * 4
    assert "NOAUTH" in redis.run(["redis-cli", "ping"], {}).stdout
    scrape = worker.run([program("curl"), "-su", SECRETS["INSPAN_FLOWER_AUTH"], "http://flower:5555/metrics"], {})
    assert 'inspan_slots{backend="mock"} 2.0' in scrape.stdout

    shown = [" ".join(psutil.Process(it.pid).cmdline()) + it.log.read_text() for it in network.processes]
    assert not [text for text in shown for secret in SECRETS.values() if secret.rpartition(":")[2] in text]
    working.terminate()
    assert working.wait() == 0
    [ending] = [entry for line in working.log.read_text().splitlines() if "verdict" in (entry := json.loads(line))]
    assert ending.items() >= {"workstream": "a", "backend": "mock", "attempt": 1, "level": "INFO"}.items()


@pytest.mark.parametrize("backend", sorted(BUILT_IN.keys() - {"mock"}))
def test_a_compose_worker_gets_the_variables_that_its_backend_needs(backend, tmp_path):
    keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "COPILOT_GITHUB_TOKEN"], "dummy")
    image = {"HOME": str(tmp_path), "PATH": str(AGENTS), "COPILOT_CLI_PATH": str(AGENTS / "copilot-runtime")}
    environment = compose(**SECRETS, **keys)[f"worker-{backend}"]["environment"]
    binary = "copilot" if backend == "acp" else BUILT_IN[backend].default_agent_binary
    assert BUILT_IN[backend].login(image | environment, binary, None).label in keys


@pytest.mark.parametrize(
    ("backend", "variable"),
    [("codex", "CODEX_API_KEY"), ("acp", "COPILOT_GITHUB_TOKEN"), ("acp", "AMPLIHACK_AGENT_BINARY")],
)
def test_a_compose_worker_takes_a_variable_only_if_it_is_set(backend, variable):
    assert compose(**SECRETS, **{variable: "given"})[f"worker-{backend}"]["environment"][variable] == "given"
    assert variable not in compose(**SECRETS)[f"worker-{backend}"]["environment"]


def test_a_worker_that_is_cut_off_loses_its_work_to_another_and_comes_back(network, repo, tmp_path):
    server, producer, first, second = (network.host(name) for name in ("redis", "producer", "first", "second"))
    output("sh", ROOT / "deploy/make-certificate.sh", "redis", server.home / "tls")
    bring_up(server, compose("deploy/compose.tls.yml", **SECRETS, TLS_DIR="./tls")["redis"])
    url = f"rediss://:{SECRETS['REDIS_PASSWORD']}@redis:6380"
    env = {"INSPAN_URL": f"{url}?ssl_ca_certs={server.home}/tls/ca.crt", "INSPAN_CHECKPOINT": "0.2"}
    assert "certificate" in producer.run(["inspan", "workers"], {"INSPAN_URL": url}).stderr

    def start_worker(host, **settings):
        for folder in (repo, producer.home):
            host.hide(folder)
        process = host.start(["inspan", "worker", "--backend=mock", "--slots=1"], env | settings)
        wait_until(lambda: " serves " in process.log.read_text())
        return process

    def until(path):
        return f"while [ ! -e {tmp_path / path} ]; do sleep 0.1; done"

    def kept():
        status = producer.run(["inspan", "status", "--json"], env).stdout
        return json.loads(status)["workstreams"][0]["kept_commit"]

    pause = f"[ $(hostname) = second ] || {{ echo $$ > {tmp_path}/pid; {until('never')}; }}"
    # Each worker has one slot and these two wait for each other, so the one that was cut off has to do one.
    meet = (
        f"hostname > $INSPAN_WORKSTREAM; touch {tmp_path}/$(hostname).met; {until('first.met')}; {until('second.met')}"
    )
    job = write_job(
        producer,
        repo,
        agent("echo began on $(hostname) >> steps", pause, "echo ended on $(hostname) >> steps", id="cut"),
        agent(meet, id="{each}", each=["x", "y"], needs=["cut"]),
        verify="test -s steps",
        branch="night",
    )
    start_worker(first, INSPAN_LEASE="4")
    client = producer.start(["inspan", "run", job], env)
    stranded = pid_in(tmp_path / "pid")
    wait_until(kept)
    start_worker(second)
    first.plug(False)
    wait_until(lambda: "cut: done" in client.log.read_text() and not is_alive(stranded))
    first.plug(True)

    assert client.wait() == 0, client.log.read_text()
    steps = repo.show("night", "steps").splitlines()
    assert (steps[0], steps[-1]) == ("began on first", "ended on second") and "ended on first" not in steps
    assert {repo.show("night", name) for name in "xy"} == {"first", "second"}
    assert len(repo.subjects("main..night")) == 3 and "3 workstreams, verified" in client.log.read_text()
    assert re.search(r"cut: its worker \w+@first was lost", client.log.read_text())


def test_the_kubernetes_manifests_fit_their_schemas_and_scale_on_a_metric_that_exists(cluster, user):
    built = list(YAML(typ="safe").load_all(output(program("kustomize"), "build", ROOT / "deploy/kubernetes")))
    named = {(it["kind"], it["metadata"]["name"]): it for it in built}
    for resource in built:
        if not resource["apiVersion"].startswith("keda.sh/"):  # the checker has no schemas for KEDA's kinds
            kubernetes.validate(resource, kubernetes.latest_version(), strict=True)
    metrics = user.inspan("metrics", INSPAN_URL=cluster.url).stdout
    for backend in BUILT_IN.keys() - {"mock"}:
        scaler = named["ScaledObject", f"worker-{backend}"]["spec"]
        pod = named["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]["template"]
        [container], [trigger] = pod["spec"]["containers"], scaler["triggers"]
        assert pod["metadata"]["labels"]["backend"] == backend and f"/inspan-{backend}:" in container["image"]
        assert f"\n{trigger['metadata']['valueLocation']} 0.0\n" in metrics
        assert f'"{backend}"' in trigger["metadata"]["valueLocation"]
        assert trigger["metadata"]["targetValue"] == container["command"][-1]
        assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in named


def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "deploy/inspan-worker@.service").read_text().replace("/opt/inspan", sys.prefix)
    (tmp_path / "inspan-worker@claude.service").write_text(unit)
    output(program("systemd-analyze"), "verify", "--recursive-errors=no", tmp_path / "inspan-worker@claude.service")
