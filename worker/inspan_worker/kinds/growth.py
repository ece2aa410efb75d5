"""What missions share: asking for a typed answer, and turning it into workstreams for the run."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from inspan_core.errors import InputError
from inspan_core.job.expand import expand
from inspan_core.job.graph import connect
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.rows import rows
from inspan_core.job.spec import Mission
from inspan_core.ledger.claim import Claim
from inspan_worker import prompts
from inspan_worker.attempt.agent import Agent

Answer = TypeVar("Answer", bound=BaseModel)
INHERITED = {"backend", "model", "agent_binary", "memory", "timeout", "max_tokens"}

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


async def consult(agent: Agent, message: str, kind: type[Answer], check: Callable[[Answer], object]) -> Answer:
    """Ask an agent that can only read. What does not fit `kind`, or makes `check` raise, gets one repair."""

    def parse(text: str) -> Answer:
        answer = kind.model_validate_json(text)
        try:
            check(answer)
        except InputError as error:
            raise ValueError(str(error)) from None
        return answer

    done = await agent.turn(message, None, read_only=True, schema=kind.model_json_schema(), parse=parse)
    answer: Answer = done.structured
    return answer


def offspring(claim: Claim, fields: Mapping[str, Any], missions: Mapping[str, Mission]) -> list[dict[str, Any]]:
    """Return a job's workstreams for the ledger: on this workstream's branch, and with its backend and binary."""
    defaults = claim.spec.model_dump(include=INHERITED, exclude_defaults=True)
    job = Job.model_validate({**fields, "repo": claim.spec.repo, "defaults": defaults})
    specs = expand(job, claim.spec.backend, {}, Library())
    specs = [
        it.model_copy(update={"mission": missions[it.id], "job_verify": ""}) if it.id in missions else it
        for it in specs
    ]
    lane = int(claim.lane_id) if claim.lane_id else None
    return rows(specs, connect(job, specs), {spec.id: lane for spec in specs})


async def propose(claim: Claim, workstreams: list[dict[str, Any]], **run_fields: Any) -> None:
    await asyncio.to_thread(claim.propose, {"workstreams": workstreams, "fields": run_fields})
