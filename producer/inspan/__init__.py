"""Run many coding agents in parallel and get back one verified branch.

from inspan import Fleet, Job, Workstream

run = Fleet().submit(Job(verify="make test", workstreams=[Workstream(id="a", task="Fix the flaky test.")]))
print(run.wait()["a"].commit)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspan.agent import AgentError as AgentError
    from inspan.agent import AgentTool as AgentTool
    from inspan.agent import GoalSeekingAgent as GoalSeekingAgent
    from inspan.agent import create_agent as create_agent
    from inspan.fleet import Fleet as Fleet
    from inspan.goals import goal_job as goal_job
    from inspan.knowledge_orchestrator import KnowledgeOrchestrator as KnowledgeOrchestrator
    from inspan.memory import Memory as Memory
    from inspan.run import Run as Run
    from inspan_core.errors import InputError as InputError
    from inspan_core.errors import InspanError as InspanError
    from inspan_core.errors import UnfitError as UnfitError
    from inspan_core.facts.fact import Fact as Fact
    from inspan_core.job.job import Job as Job
    from inspan_core.job.workstream import Workstream as Workstream
    from inspan_core.run.event import Event as Event
    from inspan_core.run.results import RunResult as RunResult
    from inspan_core.run.results import WorkstreamResult as WorkstreamResult
    from inspan_core.run.run_summary import RunSummary as RunSummary

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "create_agent": "inspan.agent",
    "GoalSeekingAgent": "inspan.agent",
    "AgentTool": "inspan.agent",
    "AgentError": "inspan.agent",
    "Fleet": "inspan.fleet",
    "Memory": "inspan.memory",
    "Fact": "inspan_core.facts.fact",
    "KnowledgeOrchestrator": "inspan.knowledge_orchestrator",
    "goal_job": "inspan.goals",
    "Run": "inspan.run",
    "InputError": "inspan_core.errors",
    "InspanError": "inspan_core.errors",
    "UnfitError": "inspan_core.errors",
    "Job": "inspan_core.job.job",
    "Workstream": "inspan_core.job.workstream",
    "Event": "inspan_core.run.event",
    "RunResult": "inspan_core.run.results",
    "RunSummary": "inspan_core.run.run_summary",
    "WorkstreamResult": "inspan_core.run.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inspan' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
