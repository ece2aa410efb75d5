"""Each real SDK and CLI, through a real worker and Redis, against the scripted model."""

import pytest

import runtimes
from harness import log_of

AGENTS = [(sdk, "my-binary") for sdk in runtimes.SDKS] + [("cli", cli) for cli in runtimes.CLIS]
GRANDCHILD = "sh -c 'sh -c \"printenv AMPLIHACK_AGENT_BINARY AMPLIHACK_SESSION_DEPTH\"'"

pytestmark = pytest.mark.xdist_group("real-agents")


def sent(model, key):
    """The requests of the conversation whose task holds `key`, as text."""
    return [str(request.body) for request in model.requests if key in request.prompt]


@pytest.mark.parametrize(("backend", "binary"), AGENTS)
def test_an_agents_shell_writes_a_file_that_is_delivered(sdks, model, repo, backend, binary):
    key = f"Write as {backend} {binary}."
    repo.commit({"AGENTS.md": "Indent with seven spaces."})
    work = f'{GRANDCHILD} > seen; echo "[$WORKER_SECRET$INSPAN_URL$(env | grep API_KEY)]" >> seen'
    work += '; echo From a file. >> "$INSPAN_FACTS"'
    fact = [] if backend == "cli" else [{"tool": "store_fact", "arguments": {"fact": "From a tool."}}]
    model.add(key, [{"shell": work}, *fact, {"say": "Written."}])
    run = sdks.submit(repo, {"id": "a", "task": key, "backend": backend, "agent_binary": binary}, verify="test -s seen")
    result = run.wait()["a"]
    assert (result.state, result.verified, result.answer, result.attempts) == ("done", True, "Written.", 1), result
    assert repo.show(result.branch, "seen").split() == [binary, "1", "[]"]
    assert repo.files(result.branch) - repo.files("main") == {"seen"}
    assert result.facts == ["From a tool."] * len(fact) + ["From a file."]
    assert "seven spaces" in sent(model, key)[0] and run.logins[backend]
    assert any("printenv" in text for text in log_of(run, "tool"))


@pytest.mark.parametrize("backend", runtimes.SDKS)
def test_a_red_gate_goes_back_to_the_agents_own_conversation(sdks, model, repo, backend):
    key = f"Mend as {backend}."
    model.add(
        key, [{"shell": "echo wrong > a"}, {"say": "All tests pass."}, {"shell": "echo right > a"}, {"say": "Now."}]
    )
    gate = "grep right a || { echo expected right; exit 1; }"
    result = sdks.run(repo, {"id": "a", "task": key, "backend": backend, "verify": gate})["a"]
    assert (result.state, result.attempts, result.answer) == ("done", 2, "Now.")
    requests = sent(model, key)
    assert len(requests) == 4
    assert "All tests pass." in requests[2] and "The output:\\n\\nexpected right" in requests[2]
    assert result.cost_usd > 0 and result.tokens == 4400


@pytest.mark.parametrize("backend", ["claude", "mini"])
def test_landed_work_is_corrected_in_its_own_conversation(sdks, model, repo, backend):
    key = f"Correct as {backend}."
    model.add(key, [{"shell": "echo 400 > a"}, {"say": "It is 400."}, {"shell": "echo 404 > a"}, {"say": "Now."}])
    run = sdks.submit(repo, {"id": "a", "task": key, "backend": backend}, verify="test -s a")
    first = run.wait()["a"]
    run.retry("a", note="Return 404.")
    second = run.wait()["a"]
    assert (second.verified, repo.show(second.branch, "a")) == (True, "404")
    assert repo.git("rev-parse", f"{second.commit}^") == first.commit
    assert "It is 400." in sent(model, key)[2] and "Return 404." in sent(model, key)[2]


def test_concurrent_attempts_on_every_sdk_each_see_their_own_binary(sdks, model, repo, tmp_path):
    (tmp_path / "up").mkdir()
    everyone = (
        f"touch {tmp_path}/up/$INSPAN_WORKSTREAM; while [ $(ls {tmp_path}/up | wc -l) -lt 8 ]; do sleep 0.2; done"
    )
    # The file comes first, because Copilot stops waiting for a command that takes long.
    model.add("Meet.", [{"shell": f"{GRANDCHILD} > $INSPAN_WORKSTREAM; {everyone}"}, {"say": "Met."}])
    names = {f"{sdk}-{number}": sdk for sdk in runtimes.SDKS for number in (1, 2)}
    result = sdks.run(
        repo,
        *({"id": it, "task": "Meet.", "backend": names[it], "agent_binary": it} for it in names),
        workspace={"write": [str(tmp_path / "up")]},
    )
    assert [repo.show(f"inspan/{result.run}", name).split()[0] for name in names] == list(names)


def test_copilot_over_acp_uses_the_tools_and_resumes_in_the_sandbox(sdks, model, repo):
    key = "Mend over ACP."
    fact = {"tool": "store_fact", "arguments": {"fact": "From a tool."}}
    model.add(key, [{"shell": "echo wrong > a"}, {"say": "First."}, {"shell": "echo right > a"}, fact, {"say": "Now."}])
    workstream = {"id": "a", "task": key, "backend": "acp", "agent_binary": "copilot", "verify": "grep right a"}
    result = sdks.run(repo, workstream)["a"]
    assert (result.state, result.attempts, result.answer, result.facts) == ("done", 2, "Now.", ["From a tool."])
    assert "<record>" not in sent(model, key)[-1]
    assert result.cost_usd > 0 and result.tokens == 5500


def test_a_budget_on_acp_is_refused_before_any_model_call(sdks, model, repo):
    key = "Spend over ACP."
    result = sdks.run(repo, {"id": "a", "task": key, "backend": "acp", "agent_binary": "copilot"}, budget=1)["a"]
    assert (result.state, result.reason_code, sent(model, key)) == ("failed", "budget_cannot_hold", [])
