"""Whether a job's limits on spending can hold, asked before any worker is."""

from collections.abc import Mapping

from inspan_core.errors import UnfitError
from inspan_core.job.job import Job
from inspan_core.job.spec import Spec
from inspan_core.run.reason import Reason
from inspan_worker import backends
from inspan_worker.attempt.limits import Limits


def limits_of(job: Job, spec: Spec) -> Limits:
    return Limits(job.budget is not None or spec.budget is not None, spec.max_tokens)


def why_uncountable(limits: Limits, backend: str, binary: str, model: str, environ: Mapping[str, str]) -> Reason | None:
    binary = binary or backends.info(backend).default_agent_binary
    try:
        return limits.why_uncountable(backends.info(backend, binary), environ, binary, model or None)
    except UnfitError:  # with no login here, the model is for a worker to find
        return None
