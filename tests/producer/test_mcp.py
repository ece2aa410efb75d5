"""`inspan mcp`, through the official client."""

import mcp
import pytest

from harness import INSPAN, agent, wait_for
from inspan import InputError
from inspan.mcp_server import Tools


async def test_a_client_submits_follows_answers_and_cancels_and_searches_the_facts(user, repo):
    server = mcp.StdioServerParameters(command=INSPAN[0], args=[*INSPAN[1:], "mcp"], env=user.env, cwd=repo.path)
    asks = [{"tool": "ask_user", "arguments": {"question": "Which port?"}}, {"shell": "touch port"}, {"say": "Set."}]
    workstreams = [
        agent("touch schema", 'echo "The ledger listens on port 7400." >> $INSPAN_FACTS', id="schema"),
        agent(id="port", needs=["schema"], agent={"script": asks}),
        agent(wait_for("never"), id="stuck"),
    ]
    async with mcp.Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content.get("result", result.structured_content)

        async def refusal(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            return result.content[0].text

        tools = (await client.list_tools()).tools
        read_only = {it.name for it in tools if it.annotations.read_only_hint}
        assert read_only == {"runs", "status", "logs", "diff", "search_facts"}
        assert "Did you mean 'needs'?" in await refusal("submit", workstreams=[{"task": "x", "need": "y"}])
        assert "There is no run" in await refusal("status")

        run = (await call("submit", workstreams=workstreams, verify="test -e schema", branch="night"))["run"]
        asking = (await call("wait", run=run, timeout_s=150))["workstreams"][0]
        assert (asking["id"], asking["state"], asking["reason"]) == ("port", "asking", "Which port?")
        assert "is on night" in await call("fetch") and "schema" in repo.files("night")
        assert await call("tell", run=run, workstream="po", text="7400") == "Told port."
        assert "Choose from: schema, stuck" in await refusal("cancel", run=run, workstream="s")
        assert (await call("wait", run=run, timeout_s=0))["state"] == "running"
        await call("cancel", run=run, workstream="stuck")
        ended = await call("wait", run=run, timeout_s=150)
        assert ended["counts"] == {"done": 2, "cancelled": 1} and ended["branches"][0]["delivered_as"] == "night"
        assert {"schema", "port"} <= repo.files("night")

        assert (await call("status", workstream="po"))["verified"]
        assert "told: 7400" in await call("logs", run=run, workstream="po")
        assert "b/schema" in await call("diff", run=run)
        assert "7400" in (await call("search_facts", query="which port does the ledger use?"))["facts"][0]["text"]

        job = user.job(agent("touch $INSPAN_ATTEMPT", attempts=1), verify="[ ! -e 1 ] || [ -e 2 ]")
        failed = (await call("submit_file", path=str(job)))["run"]
        assert (await call("wait", run=failed, timeout_s=150))["state"] == "failed"
        await call("retry", run=failed, note="Try again.")
        assert (await call("wait", run=failed, timeout_s=150))["state"] == "done"
        assert [it["run"] for it in (await call("runs"))["runs"]] == [failed, run]

        repo.git("switch", "-qc", "mine")
        repo.commit({"stuck": "By hand.\n"})
        repo.git("switch", "-q", "main")
        repo.commit({"moved": "Moved.\n"})
        await call("land", run=run, workstream="stuck", branch="mine")
        await call("drop", run=run, workstream="port")
        await call("sync", run=run)
        assert (await call("wait", run=run, timeout_s=150))["counts"] == {"done": 2, "dropped": 1}
        assert repo.files("night") - repo.files("main") == {"schema", "stuck"} and "moved" in repo.files("night")
        assert "no workstream 'nobody'" in await refusal("add", run=run, task="More.", needs=["nobody"])
        assert "has no pull request" in await refusal("revise", run=run)


def test_an_agent_inside_an_attempt_cannot_submit(monkeypatch, tmp_path):
    for name, value in {"INSPAN_HOME": str(tmp_path), "INSPAN_RUN": "k7q2", "INSPAN_WORKSTREAM": "a"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="inside an attempt of the run k7q2"):
        Tools().submit([agent()], repo="none")
