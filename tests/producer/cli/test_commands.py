"""The commands, typed as a user types them."""

import json
import os
import pty
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from harness import INSPAN, agent, executable, wait_for, wait_for_state
from inspan import Fleet
from waiting import is_alive, pid_in, wait_until

CONTRACT = {"id", "state", "reason", "backend", "attempts", "answer", "cost_usd"}
CONTRACT |= {"branch", "commit", "verified", "verified_commit"}


@pytest.fixture
def remote(user, fleet):
    """A user of the shared fleet."""
    user.env["INSPAN_URL"] = fleet.url
    return user


def read_until(process, text):
    """Once a command shows a state, it is following the run, and its signal handlers are in place."""
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return lines
    pytest.fail(f"It never said {text!r}: {lines} {process.stderr.read()}")


def checkout_state(repo):
    files = {path: path.read_bytes() for path in repo.path.iterdir() if path.is_file()}
    return files, (repo.path / ".git/index").read_bytes(), (repo.path / ".git/HEAD").read_bytes()


def test_an_amplihack_file_gives_a_branch_each_and_leaves_the_checkout_alone(user, tmp_path):
    binary = executable(
        tmp_path / "my-agent", 'case "$2" in *Explode*) echo boom >&2; exit 4;; esac; printf %s "$2" > task.txt'
    )
    tasks = {f"feat/{name}": f'Add {name}.\n\nUse `ls` and "$HOME" in {name}\'s [bold]docs[/bold].' for name in "abc"}
    entries = [{"issue": "TBD", "branch": branch, "task": task} for branch, task in tasks.items()]
    (tmp_path / "workstreams.json").write_text(json.dumps([*entries, {"issue": 7, "branch": "d", "task": "Explode."}]))
    user.repo.write({"staged": "x"})
    user.repo.git("add", "staged")
    user.repo.write({"README.md": "edited", "untracked": "x"})
    before = checkout_state(user.repo)

    done = user.inspan("run", tmp_path / "workstreams.json", status=1, AMPLIHACK_AGENT_BINARY=str(binary))
    assert checkout_state(user.repo) == before and user.repo.branches() == {"main", *tasks}
    for branch, task in tasks.items():
        assert task in user.repo.show(branch, "task.txt") and "staged" not in user.repo.files(branch)
        assert f"Landed on {branch} (1 workstream, unverified" in done.stdout
    assert "Uncommitted changes" in done.stderr and "cli: paid by my-agent's own login" in done.stdout
    assert " a: running\n" in done.stdout and "boom" in done.stdout.partition("Not done:")[2]
    for command in done.stdout.partition("Next:\n")[2].splitlines()[:-1]:
        subprocess.run(command, shell=True, cwd=user.repo, env=user.env, check=True, capture_output=True)
    assert " retry " in done.stdout.splitlines()[-1]


def test_a_detached_run_outlives_its_command_and_its_worker_exits_with_it(user, tmp_path):
    work = agent(
        f"echo started; touch {tmp_path}/began", wait_for(tmp_path / "go"), "echo hi > a", id="a", say="Said hi."
    )
    started = user.json("run", user.job(work, verify="test -e a"), "--detach")
    assert started["state"] == "running" and started["workstreams"][0].keys() >= CONTRACT
    wait_until((tmp_path / "began").exists)
    [worker] = wait_until(lambda: user.json("workers")["workers"])
    assert "running" in user.inspan("status").stdout
    following = user.start("logs", started["run"], "a", "-f")
    (tmp_path / "go").touch()

    [result] = user.json("wait")["workstreams"]
    assert (result["state"], result["verified"], result["answer"]) == ("done", True, "Said hi.")
    assert user.repo.git("rev-parse", result["branch"]) == result["commit"] == result["verified_commit"]
    assert "a: | started\n" in following.communicate()[0]
    assert "+hi\n" in user.inspan("diff").stdout and "+hi\n" in user.inspan("diff", started["run"], "a").stdout
    wait_until(lambda: not is_alive(worker["pid"]))


def test_an_unchanged_job_redoes_nothing_unless_asked(remote, tmp_path):
    steps = f"echo $INSPAN_WORKSTREAM >> {tmp_path}/starts"
    job = remote.job(
        agent(steps, "touch a", id="a"),
        agent(steps, f"cp {tmp_path}/b .", id="b", needs="a", attempts=1),
        branch="work",
    )
    first = remote.json("run", job, status=1)
    (tmp_path / "b").touch()
    assert remote.json("run", job)["run"] == remote.json("run", job)["run"] == first["run"]
    assert (tmp_path / "starts").read_text().split() == ["a", "b", "b"]
    assert remote.json("run", job, "--again", status=1)["run"] != first["run"]


def test_ctrl_c_stops_a_local_run_and_retry_goes_on_after_a_restart(user, tmp_path):
    work = f"echo $INSPAN_ATTEMPT >> tries; echo $$ > {tmp_path}/pid; [ $INSPAN_ATTEMPT = 2 ] || sleep 600"
    running = user.start("run", user.job({"task": "x", "agent_binary": str(executable(tmp_path / "agent", work))}))
    read_until(running, ": running")
    shell = pid_in(tmp_path / "pid")
    running.send_signal(signal.SIGINT)
    assert " retry " in running.communicate()[0] and running.returncode == 130
    assert not is_alive(shell)
    assert "Stopped" in user.inspan("down").stdout and "Nothing" in user.inspan("down").stdout
    [result] = user.json("retry")["workstreams"]
    assert user.repo.show(result["branch"], "tries") == "1\n2"


@pytest.mark.parametrize(
    ("options", "sent", "state"), [([], signal.SIGINT, "running"), (["--cancel-on-exit"], signal.SIGTERM, "cancelled")]
)
def test_on_a_shared_fleet_leaving_cancels_only_when_asked(remote, options, sent, state):
    running = remote.start("run", remote.job(agent("sleep 600", id="a")), *options)
    run = read_until(running, " a: running")[0].split()[1]
    running.send_signal(sent)
    running.communicate()
    assert remote.json("status", run)["state"] == state
    assert remote.json("cancel", run)["state"] == "cancelled"


def test_whoever_joins_a_run_hears_of_the_question_that_it_waits_on(remote, fleet):
    script = [{"tool": "ask_user", "arguments": {"question": "Which port?"}}, {"say": "Set."}]
    run = fleet.submit("none", agent(id="a", agent={"script": script}))
    wait_for_state(run, "a", "asking")
    waiting = remote.start("wait", run.id)
    read_until(waiting, " a: asking (Which port?)")
    run.tell("a", "7400")
    assert f" tell {run.id} a TEXT" in waiting.communicate()[1] and waiting.returncode == 0


def test_a_terminal_gets_a_live_table_in_which_text_stays_text(remote, tmp_path):
    work = agent(f": '[red]x\x1b]0;title\x07'; {wait_for(tmp_path / 'go')}; touch a", id="painter")
    screen, terminal = pty.openpty()
    env = remote.env | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*INSPAN, "run", remote.job(work)], cwd=remote.repo, env=env, stdout=terminal, stderr=terminal
    ):
        os.close(terminal)
        shown = b""
        while b"Next:" not in shown:
            shown += os.read(screen, 65536)
            if b"[red]x" in shown:
                (tmp_path / "go").touch()
    os.close(screen)
    assert all(text in shown.decode() for text in ["WORKSTREAM", "COST", "painter", "running", "0/1", "1/1", "━"])
    assert b"\x1b]" not in shown and b"\x07" not in shown


def test_flags_take_the_place_of_the_jobs_fields(remote):
    job = remote.job(agent("touch a") | {"backend": "claude"}, verify="false")
    [result] = remote.json("run", job, "--backend", "MOCK", "--verify", "test -e a", "--budget", "$5")["workstreams"]
    assert (result["backend"], result["verified"]) == ("mock", True)
    assert "Did you mean 'mock'" in remote.inspan("run", job, "--backend", "mok", status=2).stderr
    assert "--budget" in remote.inspan("run", job, "--budget", "lots", status=2).stderr


def test_check_and_a_wrong_job_start_nothing(user, tmp_path):
    assert "is valid: 2 workstreams" in user.inspan("check", user.job({"task": "x", "each": ["a", "b"]})).stdout
    for command in ("check", "run"):
        refusal = user.inspan(command, user.job({"task": "x", "neds": []}), "--json", status=2)
        assert "job.json:1: unknown field 'neds'. Did you mean 'needs'?" in refusal.stderr and not refusal.stdout
    assert not (tmp_path / "inspan").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["prune", "--older-than", "7"], "needs a unit"),
        (["research", "Keys", "--out", "."], "is a directory"),
        (["cap", "mock", "9" * 20], "under a million"),
    ],
)
def test_an_option_that_would_do_harm_is_refused_before_anything_starts(user, tmp_path, arguments, advice):
    assert advice in user.inspan(*arguments, status=2).stderr and not (tmp_path / "inspan").exists()


def test_help_cuts_no_summary_short_and_the_version_is_the_packages(user):
    assert not [line for line in user.inspan("--help").stdout.splitlines()[1:] if line.endswith("...")]
    assert user.inspan("--version").stdout == f"inspan {version('inspan')}\n"


@pytest.mark.parametrize(
    ("fields", "env", "words"),
    [
        ({"backend": "claude"}, {}, "ANTHROPIC_API_KEY"),
        ({"agent_binary": "no-such-agent"}, {}, "no-such-agent"),
        ({"backend": "mock"}, {"INSPAN_URL": "unix://:hunter2@/no/such/socket"}, "Cannot use Redis"),
    ],
)
def test_what_is_missing_is_named_with_its_fix_before_anything_is_queued(user, fields, env, words):
    refusal = user.inspan("run", user.job({"task": "x", **fields}), status=3, **env).stderr
    assert words in refusal and "hunter2" not in refusal
    assert "no run yet" in user.inspan("status", status=2).stderr


def test_a_backend_that_no_worker_serves_ends_the_wait_with_those_that_are_served(remote):
    refusal = remote.inspan("run", remote.job({"task": "x", "backend": "mini"}), "--worker-wait", "0", status=3)
    assert "No worker serves mini. Served: cli, mock." in refusal.stderr
    remote.inspan("cancel", refusal.stdout.split()[1])


def test_a_standing_worker_serves_local_runs_until_down(user):
    worker = user.start("worker", "--backend", "mock", AMPLIHACK_AGENT_BINARY="standing")
    wait_until(lambda: user.json("workers")["workers"])
    [result] = user.json("run", user.job(agent("echo $AMPLIHACK_AGENT_BINARY > a")))["workstreams"]
    assert user.repo.show(result["commit"], "a") == "standing"
    user.inspan("down")
    assert "serves mock" in worker.communicate()[1] and worker.returncode == 0


def test_a_repository_whose_modules_shadow_ours_does_no_harm(user):
    user.repo.commit(dict.fromkeys(["redis.py", "celery.py", "worker.py", "inspan.py"], "raise SystemExit(99)\n"))
    assert user.json("run", user.job(agent("touch a")), CELERY_BROKER_URL="memory://")["state"] == "done"


def test_status_and_help_import_nothing_heavy():
    program = "import sys, inspan.cli.app, inspan.views.summary, inspan.fleet; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not modules & {"pydantic", "celery", "litellm", "rich.console"}


def test_the_embedded_extra_stands_in_where_no_server_is_installed(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    fleet = Fleet(home=tmp_path / "inspan")
    assert "valkey_version" in fleet.ledger.redis.info() and fleet.workers() == []
    assert fleet.down()
