"""The fleet as MCP tools, for an agent that hands work to other agents. Docstrings here are what that agent reads."""

import functools
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import redis
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field, ValidationError

from inspan.fleet import Fleet
from inspan.memory import Memory
from inspan.run import Run
from inspan.submit.nesting import refuse_in_attempt
from inspan.views.progress import line
from inspan_core.errors import InspanError
from inspan_core.job.job import Job
from inspan_core.job.problems import refusal
from inspan_core.run.results import RunResult

INSTRUCTIONS = (
    "inspan runs coding agents in parallel and lands their verified work on one git branch. Call `submit`, then `wait` "
    "until the state is no longer `running`. Answer a workstream that is `asking` with `tell`. Any unique start of "
    "a workstream's id stands for it."
)
MOST_CHARACTERS = 40_000
MOST_WORKSTREAMS = 100
SHOWN = (
    "id",
    "state",
    "reason",
    "reason_code",
    "doing",
    "backend",
    "attempts",
    "commit",
    "verified",
    "answer",
    "output",
    "cost_usd",
)
URGENT_FIRST = ["asking", "failed", "running"]

Json = dict[str, Any]
Tool = Callable[..., Any]


class Tools:
    def __init__(self) -> None:
        self._fleet = Fleet()
        self._memories: dict[str | None, Memory] = {}

    def submit(
        self,
        workstreams: list[Json],
        verify: str | None = None,
        repo: str | None = None,
        branch: str | None = None,
        budget: float | None = None,
    ) -> Json:
        """Start a run, and return at once with its id. Agents start from the last commit, and see nothing of this chat.

        Each workstream has `task` (a complete brief), and may have `id`, `needs` (ids that must be done first),
        `backend` (claude, copilot, microsoft, mini or cli), `model`, `verify`, `expect` (changes, answer or any), and
        any other field of a job file's workstream. `verify` is a shell command that must pass on the combined work.
        `repo` is a path, a URL or `none`; by default, the repository that this server was started in. `budget` is in US
        dollars.
        """
        fields = {"workstreams": workstreams, "verify": verify, "repo": repo, "branch": branch, "budget": budget}
        try:
            job = Job.model_validate(fields)
        except ValidationError as error:
            raise refusal(error, Job) from None
        return self._start(job)

    def submit_file(self, path: str, resume: bool = False) -> Json:
        """Start a run of a job file (YAML or JSON), and return at once with its id.

        With `resume`, the file's last run goes on: only workstreams that are new or have changed cost an agent.
        """
        return self._start(Job.load(path), resume=resume)

    def status(self, run: str | None = None, workstream: str | None = None) -> Json:
        """Return the state of a run, by default this repository's latest; or a workstream's whole answer and facts."""
        found = self._fleet.run(run)
        if workstream:
            return asdict(found.status()[found.record.resolve(workstream)])
        return _brief(found.status()) | {"notices": found.notices}

    def runs(self, here: bool = False, limit: Annotated[int, Field(ge=1, le=100)] = 20) -> Json:
        """List runs, the latest first. `here` keeps those of this repository, and those started in it."""
        return {"runs": list(map(asdict, self._fleet.runs(here=here, limit=limit)))}

    def wait(self, run: str, timeout_s: Annotated[float, Field(ge=0, le=3600)] = 50) -> Json:
        """Wait until a run ends, an agent asks a question, or the time is up. An ended run's branch is delivered."""
        found, deadline = self._fleet.run(run), time.monotonic() + timeout_s
        view = found.record.read()
        if not any(workstream.state == "asking" for workstream in view.result.workstreams):
            for events in found.follow(view.cursor, None):
                if time.monotonic() >= deadline or any(event.state == "asking" for event in events):
                    break
        return _brief(found.status() if found.record.state() == "running" else found.deliver())

    def logs(self, run: str, workstream: str) -> str:
        """Return the end of what a workstream's agent said and did, with its gate's output."""
        found = self._fleet.run(run)
        workstream = found.record.resolve(workstream)
        events = (event for event in found.events(follow=False) if event.is_about(workstream) and event.kind != "usage")
        return "\n".join(map(line, events))[-MOST_CHARACTERS:]

    def diff(self, run: str, workstream: str | None = None, stat: bool = False) -> str:
        """Return the patch of all that has landed, or of one workstream, landed or not. `stat` only lists files."""
        patch = self._fleet.run(run).diff(workstream, stat=stat).decode(errors="replace")
        rest = "\n[The rest is left out. Ask for one workstream, or for stat.]" if patch[MOST_CHARACTERS:] else ""
        return patch[:MOST_CHARACTERS] + rest or "Nothing has changed."

    def fetch(self, run: str | None = None, workstream: str | None = None, branch: str | None = None) -> str:
        """Put what has landed so far on its branch in the repository, also while the run goes. Nothing is pushed.

        A workstream's work that has not landed goes on a branch of its own, which `branch` may name.
        """
        found = self._fleet.run(run)
        return "\n".join([*found.notices, found.fetch(workstream, branch)])

    def tell(self, run: str, workstream: str, text: str) -> str:
        """Answer a workstream's question, which is its `reason`; or steer an agent that is running."""
        found = self._fleet.run(run)
        found.tell(workstream, text)
        return f"Told {found.record.resolve(workstream)}."

    def cancel(self, run: str, workstream: str | None = None) -> Json:
        """Stop a run or one workstream. Its work is kept."""
        return _brief(self._fleet.run(run).cancel(workstream))

    def retry(self, run: str, workstream: str | None = None, note: str | None = None) -> Json:
        """Go on with what failed or was cancelled, from the work that was kept. The agents are told `note`.

        A workstream that is named with a `note` is corrected in its own conversation, even if it has landed.
        """
        return self._change(run, lambda found: found.retry(workstream, note=note, detach=True))

    def add(self, run: str, task: str, id: str | None = None, needs: list[str] | None = None) -> Json:
        """Give a run one more workstream, also after it has ended. `needs` are ids that must be done first."""
        refuse_in_attempt()
        found = self._fleet.run(run)
        added = found.add(task, id=id, needs=needs or (), detach=True)
        return _brief(found.status()) | {"added": added, "notices": found.notices}

    def drop(self, run: str, workstream: str) -> Json:
        """Take a workstream out of a run, with what waits for it. What has landed of it is reverted."""
        return self._change(run, lambda found: found.drop(workstream, detach=True))

    def land(self, run: str, workstream: str, branch: str) -> Json:
        """Put a branch of this repository through the merge queue, as that workstream's work."""
        return self._change(run, lambda found: found.land(workstream, branch, detach=True))

    def sync(self, run: str | None = None) -> Json:
        """Merge a base that has moved into a run's branch, and gate that. An agent mends a conflict or a red gate."""
        return self._change(run, lambda found: found.sync(detach=True))

    def revise(self, run: str | None = None) -> Json:
        """Give the failed checks and unresolved review threads of a run's pull request to the agents of those lines.

        It returns at once. `wait` then answers the threads on GitHub.
        """
        refuse_in_attempt()
        notices: list[str] = []
        revision = self._fleet.run(run, to_change=True).revise(detach=True, say=notices.append)
        return _brief(revision.result) | {"revision": revision.to_dict(), "notices": notices}

    def search_facts(
        self, query: str, limit: Annotated[int, Field(ge=1, le=100)] = 10, memory: str | None = None
    ) -> Json:
        """Search what agents have learned, best first. `memory` is a namespace: by default, this repository's."""
        if memory not in self._memories:
            self._memories[memory] = Memory.here(memory)
        return {"facts": [fact.model_dump(mode="json") for fact in self._memories[memory].search(query, limit)]}

    def _change(self, run: str | None, make: Callable[[Run], object]) -> Json:
        found = self._fleet.run(run, to_change=True)
        make(found)
        return _brief(found.status()) | {"notices": found.notices}

    def _start(self, job: Job, *, resume: bool = False) -> Json:
        refuse_in_attempt()
        run = self._fleet.submit(job, resume=resume, detach=True)
        return _brief(run.status()) | {"notices": run.notices, "paid_by": run.logins}


def make_server() -> MCPServer:
    server, tools = MCPServer("inspan", instructions=INSTRUCTIONS), Tools()
    reading: list[Tool] = [tools.runs, tools.status, tools.logs, tools.diff, tools.search_facts]
    acting: list[Tool] = [
        tools.submit,
        tools.submit_file,
        tools.wait,
        tools.tell,
        tools.cancel,
        tools.retry,
        tools.add,
        tools.drop,
        tools.land,
        tools.sync,
        tools.revise,
        tools.fetch,
    ]
    for tool in acting + reading:
        server.add_tool(_explaining(tool), annotations=ToolAnnotations(read_only_hint=tool in reading))
    return server


def _explaining(tool: Tool) -> Tool:
    """The SDK hides the text of any exception but its own."""

    @functools.wraps(tool)
    def call(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except (InspanError, OSError, redis.RedisError) as error:
            raise ToolError(str(error)) from None

    return call


def _brief(result: RunResult) -> Json:
    """A run, small enough for a model's context however many workstreams it has."""
    states = [workstream.state for workstream in result.workstreams]
    ranked = sorted(
        result.workstreams, key=lambda workstream: [*URGENT_FIRST, workstream.state].index(workstream.state)
    )
    shown = ranked[:MOST_WORKSTREAMS]
    room = MOST_CHARACTERS // len(shown)
    return {
        "run": result.run,
        "state": result.state,
        "counts": {state: states.count(state) for state in dict.fromkeys(states)},
        "cost_usd": result.cost_usd,
        "branches": [asdict(branch) for branch in result.branches if branch.head],
        "workstreams": [{name: _cut(getattr(workstream, name), room) for name in SHOWN} for workstream in shown],
    }


def _cut(value: Any, room: int) -> Any:
    is_long = isinstance(value, str) and len(value) > room
    return f"{value[:room]} [`status` with this workstream gives the rest]" if is_long else value
