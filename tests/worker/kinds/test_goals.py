"""From a sentence to a plan, a verified branch or a document."""

import json
import os
import pty
import subprocess

import pytest

import runtimes
from harness import INSPAN, executable, states, wait_for, wait_for_state
from inspan import Job, KnowledgeOrchestrator, Memory, goal_job
from waiting import wait_until

AGENTS = [(sdk, "") for sdk in runtimes.SDKS] + [("cli", cli) for cli in runtimes.CLIS]
PLAN = {
    "task_type": "Development",
    "success_criteria": ["Both files exist."],
    "verify": "test -e one",
    "workstreams": [
        {"name": "First file", "description": "Make one.", "verify": "test -s one"},
        {"name": "second", "description": "Make two.", "needs": ["First file"]},
    ],
}


@pytest.fixture
def thinker(user, fleet, tmp_path):
    """Give the user an agent binary that says, for a part of its prompt, some JSON, or runs a command."""

    def thinker(replies):
        cases = []
        for number, (words, reply) in enumerate(replies.items()):
            (tmp_path / f"reply-{number}").write_text(f"Here it is:\n```json\n{json.dumps(reply)}\n```")
            cases.append(f'*"{words}"*) {reply if isinstance(reply, str) else f"cat {tmp_path}/reply-{number}"};;')
        body = f'echo x >> {tmp_path}/calls; case "${{2%%<other-workstreams>*}}" in {" ".join(cases)} esac'
        user.env |= {"INSPAN_URL": fleet.url, "AMPLIHACK_AGENT_BINARY": str(executable(tmp_path / "thinker", body))}
        return user

    return thinker


WORK = {"Make one.": "echo 1 > one; echo Made.", "Make two.": "cp one two"}
ACHIEVED = {"Review round": {"verdict": "ACHIEVED", "reason": "Both are there."}}


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize(("backend", "binary"), AGENTS)
def test_a_goal_becomes_a_verified_branch_in_two_rounds(sdks, model, repo, backend, binary):
    tag = f"<{backend} {binary}>"
    first = {"name": "one", "description": f"Write the first file for {tag}"}
    missing = {"name": "two", "description": f"Write the second file for {tag}"}
    plan = {"task_type": "Development", "verify": "test -e one", "workstreams": [first]}
    model.add(f"you need.\n\nThe goal:\n{tag}", [{"shell": "touch scribble"}, {"say": plan}])
    model.add(first["description"], [{"shell": "touch one"}, {"say": "One."}])
    model.add(missing["description"], [{"shell": "touch two"}, {"say": "Two."}])
    model.add(f"- one ({first['description']})", [{"say": {"verdict": "PARTIAL", "workstreams": [missing]}}])
    model.add(f"- r2-two ({missing['description']})", [{"say": {"verdict": "ACHIEVED"}}])
    result = sdks.fleet.submit(goal_job(tag, repo=repo, defaults={"backend": backend, "agent_binary": binary})).wait()
    assert states(result) == dict.fromkeys(["plan", "one", "review-1", "r2-two", "review-2"], "done"), result
    assert repo.files(result["r2-two"].branch) - repo.files("main") == {"one", "two"} and result["r2-two"].verified


def test_the_loop_survives_the_clients_exit_and_a_workers_death_between_rounds(thinker, cluster, tmp_path):
    stall = f"[ $INSPAN_ATTEMPT != 1 ] || {{ {wait_for(tmp_path / 'never')}; }}; cat {tmp_path}/reply-0"
    more = {"verdict": "NOT_ACHIEVED", "workstreams": [{"name": "again", "description": "Make two."}]}
    plan = PLAN | {"workstreams": [PLAN["workstreams"][0], {"name": "dud", "description": "Do nothing."}]}
    user = thinker({"never said": more, "Classify": plan, "Review round 1": stall} | ACHIEVED | WORK)
    doomed = cluster.start_worker("cli", INSPAN_LEASE="3")
    run = cluster.fleet.run(user.json("do", "Two files.", "--detach", INSPAN_URL=cluster.url)["run"])
    wait_until(lambda: "review-1" in states(run.status()))
    wait_for_state(run, "review-1", "running")
    doomed.kill()
    cluster.start_worker("cli", INSPAN_LEASE="3")
    result = run.wait()
    assert (result.exit_status, result["dud"].state, result["review-1"].attempts) == (0, "dropped", 2)
    assert user.repo.show(result["r2-again"].branch, "two") == "1"


def test_plan_prints_a_job_file_that_runs(thinker, tmp_path):
    user = thinker({"Classify": f"touch scribble; cat {tmp_path}/reply-1", "unused": PLAN} | WORK)
    printed = user.inspan("plan", "Two files.").stdout
    assert printed.startswith(
        "# Development: Two files.\n# Success means:\n# - Both files exist.\nverify: test -e one\nred_base: fix\n"
    )
    assert user.repo.branches() == {"main"} and user.repo.git("status", "--porcelain") == ""
    (tmp_path / "job.yaml").write_text(printed)
    result = user.json("run", tmp_path / "job.yaml")["workstreams"]
    assert [(it["id"], it["needs"], it["verified"]) for it in result] == [
        ("First-file", [], True),
        ("second", ["First-file"], True),
    ]


@pytest.mark.parametrize(
    ("workstreams", "words"),
    [([], "no workstreams"), ([{"name": "a", "description": "x", "needs": ["b"]}], "needs 'b'")],
)
def test_a_wrong_plan_gets_one_repair_and_then_an_error(thinker, tmp_path, workstreams, words):
    wrong = PLAN | {"workstreams": workstreams}
    assert "First-file" in thinker({words: PLAN, "": wrong}).inspan("plan", "Two files.").stdout
    (tmp_path / "calls").unlink()
    assert words in thinker({"": wrong}).inspan("plan", "Two files.", status=1).stderr
    assert (tmp_path / "calls").read_text() == "x\nx\n"


def test_a_planner_that_fails_is_shown_with_its_status_and_stderr(thinker):
    refusal = thinker({"": "echo no credit >&2; exit 7"}).inspan("plan", "Anything.", status=1).stderr
    assert "There is no plan: thinker exited with status 7: no credit" in refusal


def test_a_question_is_simply_answered(thinker, tmp_path):
    user = thinker({"Classify": {"task_type": "Q&A", "answer": "It is a project."}})
    assert "It is a project." in user.inspan("do", "What is this?").stdout
    assert (tmp_path / "calls").read_text() == "x\n"


def test_a_round_that_produced_nothing_is_never_achieved(thinker):
    result = thinker({"Classify": PLAN} | ACHIEVED).json("do", "Two files.", "--rounds", "1", status=1)
    assert "not achieved after round 1. HOLLOW" in result["workstreams"][-1]["reason"]


@pytest.mark.parametrize(("reply", "status", "branches"), [("y", 0, 2), ("n", 1, 1)])
def test_on_a_terminal_the_plan_is_shown_and_waits_for_a_yes(thinker, reply, status, branches):
    user = thinker({"Classify": PLAN} | ACHIEVED | WORK)
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen([*INSPAN, "do", "Two files."], cwd=user.repo, env=user.env, **streams) as process:
        os.close(terminal)
        shown = b""
        while b"Carry out this plan?" not in shown:
            shown += os.read(screen, 65536)
        assert b"Make two." in shown and user.repo.branches() == {"main"}
        os.write(screen, f"{reply}\n".encode())
        while b"Next:" not in shown and b"Nothing was changed" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert (process.returncode, len(user.repo.branches())) == (status, branches)


FINDINGS = {
    "question: What is the big": {"answer": "Keys make retries safe.", "questions": ["Why?", "How?", "One too many?"]},
    "question: Why?": {"answer": "Networks fail.", "sources": ["README.md"], "facts": ["Retries can duplicate."]},
    "question: How?": {"answer": "Store them.", "sources": ["docs/a.md", "README.md"], "questions": ["Too deep?"]},
}


def test_research_answers_a_bounded_tree_and_writes_one_document(thinker, fleet, monkeypatch):
    user = thinker(FINDINGS)
    result = user.json("research", "Idempotency keys", "--depth", "1", "--breadth", "2", "--memory", "keys")
    assert [it["id"] for it in result["workstreams"]] == ["q", "q.1", "q.2"]
    text = (user.repo.path / result["document"]).read_text()
    assert text.startswith("# Idempotency keys\n\nKeys make retries safe.") and text.endswith(
        "1. README.md\n2. docs/a.md\n"
    )
    assert "## 2 How?\n\nStore them.\n\nSources: [2], [1]" in text
    monkeypatch.setenv("INSPAN_URL", fleet.url)
    monkeypatch.setenv("INSPAN_EMBEDDINGS", "off")
    assert [(it.text, it.source) for it in Memory("keys").search("duplicate")] == [
        ("Retries can duplicate.", "README.md")
    ]


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize("backend", ["claude", "copilot", "mini"])
def test_a_question_has_its_parents_answer_and_is_sent_to_the_web_only_with_a_tool(sdks, model, tmp_path, backend):
    topic = f"eels on {backend}"
    model.add(f"big picture of {topic}", [{"say": {"answer": "They migrate.", "questions": [f"Whither, {backend}?"]}}])
    model.add(f"Whither, {backend}?", [{"say": {"answer": "To the sea.", "questions": [f"Which, {backend}?"]}}])
    model.add(f"Which, {backend}?", [{"say": {"answer": "The Sargasso."}}])
    research = {"topic": topic, "depth": 2, "breadth": 1, "document": str(tmp_path / "eels.md")}
    assert sdks.fleet.submit(Job(repo="none", research=research, defaults={"backend": backend})).wait().state == "done"
    requests = {request.prompt: request for request in model.requests if topic in request.prompt}
    first, second, third = requests
    assert "<answer>" not in first and "They migrate." in second and "To the sea." in third
    assert ("the web" in third) == any("web" in tool.lower() for tool in requests[third].tools) == (backend == "claude")


def test_the_knowledge_orchestrator_takes_agent_cmd_and_no_claude_cmd(thinker, fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    binary = thinker(FINDINGS).env["AMPLIHACK_AGENT_BINARY"]
    path = KnowledgeOrchestrator(agent_cmd=binary, depth=1, breadth=1, memory="built", fleet=fleet.fleet).build("Keys")
    assert path.name == "keys.md" and "Networks fail." in path.read_text()
    with pytest.raises(TypeError):
        KnowledgeOrchestrator(claude_cmd="claude")


def test_a_goal_typed_in_a_subfolder_is_planned_and_done_there(thinker, repo):
    user = thinker({"Classify the goal": PLAN, **ACHIEVED, **WORK})
    repo.commit({"billing/README.md": "Bills."})
    user.repo = repo.path / "billing"
    assert user.json("plan", "Make files.")["dir"] == "billing"
    user.inspan("do", "Make files.", "--branch", "out")
    assert repo.files("out") - repo.files("main") == {"billing/one", "billing/two"}


def test_the_goal_is_the_title_of_its_pull_request(thinker, github):
    thinker({"Classify": PLAN} | ACHIEVED | WORK).inspan("do", "Make two files.", "--pr")
    assert [pull.title for pull in github.pulls] == ["Make two files"]
