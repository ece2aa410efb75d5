"""From a job to the workstreams that run: defaults applied, `each` unrolled, ids given."""

from collections.abc import Collection, Iterator

from inspan_core.job.entry import Entry, Surroundings
from inspan_core.job.job import MAX_WORKSTREAMS, Job, too_many
from inspan_core.job.size import Oversize, Size
from inspan_core.job.spec import KindName, Spec
from inspan_core.job.workstream import Workstream

PLANNER = "plan"
FIRST_QUESTION = "q"
MOST_DEPTH = 10
MOST_QUESTIONS = 400


def expand(job: Job, surroundings: Surroundings) -> list[Spec]:
    """Recipes are read into the surroundings' library. `needs` is left as it was written: graph.py resolves it."""
    _check_size(job)
    given = [name for name in ("workstreams", "goal", "research") if getattr(job, name)]
    if len(given) > 1:
        job.refuse((given[1],), f"a job has either `{given[0]}` or `{given[1]}`. Remove one.")
    if job.goal:
        return [_planner(job, surroundings)]
    if job.research:
        return [_first_question(job, surroundings)]
    if job.ask_first:
        job.refuse(("ask_first",), "`ask_first` is about the plan for a `goal`, and the job has none. Remove it.")
    return _listed(job, surroundings)


def as_reader(spec: Spec, kind: KindName, **fields: object) -> Spec:
    """Return a workstream as one that plans, reviews or researches. No gate judges that, and it has no rival."""
    without = {"verify": "", "job_verify": "", "job_dir": "", "candidates": ()}
    return spec.model_copy(update={"kind": kind, **without, **fields})


def _planner(job: Job, surroundings: Surroundings) -> Spec:
    if not job.goal.strip():
        job.refuse(("goal",), "the goal is empty. Say what you want in a sentence.")
    planner = Workstream(id=PLANNER, task=job.goal, expect="answer", attempts=1)
    [spec] = _listed(job.model_copy(update={"workstreams": (planner,)}), surroundings)
    return as_reader(spec, "plan")


def _first_question(job: Job, surroundings: Surroundings) -> Spec:
    assert job.research
    topic, depth, breadth = job.research.topic, job.research.depth, job.research.breadth
    if problem := research_problem(depth, breadth):
        job.refuse(("research",), problem)
    task = f"What is the big picture of {topic}?"
    question = Workstream(id=FIRST_QUESTION, task=task, description=topic, expect="answer")
    [spec] = _listed(job.model_copy(update={"workstreams": (question,)}), surroundings)
    return as_reader(spec, "research")


def research_problem(depth: int, breadth: int) -> str | None:
    if not 1 <= depth <= MOST_DEPTH or breadth < 1:
        return f"Depth must be from 1 to {MOST_DEPTH}, and breadth at least 1."
    if sum(breadth**level for level in range(1, depth + 1)) > MOST_QUESTIONS:
        return f"Depth {depth} and breadth {breadth} make more than {MOST_QUESTIONS} questions. Lower one."
    return None


def _listed(job: Job, surroundings: Surroundings) -> list[Spec]:
    _check_count(job)
    specs: dict[str, Spec] = {}
    for entry, spec in _unrolled(job, surroundings):
        if spec.id in specs:
            entry.refuse("id", f"the id {spec.id!r} is used twice. Give each workstream its own.")
        specs[spec.id] = spec
    return _with_setup_where_it_belongs(job, specs.values())


def _check_size(job: Job) -> None:
    """A job from Python or MCP has been through no file."""
    size = Size()
    for name in sorted(job.model_fields_set):
        try:
            size.add(getattr(job, name))
        except Oversize as error:
            job.refuse((name,), f"{error}.")


def _check_count(job: Job) -> None:
    count = sum(len(workstream.each or [None]) for workstream in job.workstreams)
    if not count:
        job.refuse(("workstreams",), "the job has no workstreams. Add one, such as `- task: Fix the failing test.`")
    if count > MAX_WORKSTREAMS:
        job.refuse(("workstreams",), too_many(count))


def _unrolled(job: Job, surroundings: Surroundings) -> Iterator[tuple[Entry, Spec]]:
    taken_ids = {workstream.id for workstream in job.workstreams}
    size = Size()
    for index in range(len(job.workstreams)):
        entry = Entry(job, index, surroundings)
        for spec in entry.specs(entry.choose_id(taken_ids), size):
            yield entry, spec


def _with_setup_where_it_belongs(job: Job, specs: Collection[Spec]) -> list[Spec]:
    """Setup is a repository's, unless the job has none at all."""
    is_repositorys = job.has_repo or any(spec.has_repo for spec in specs)
    if not (job.workspace.setup and is_repositorys):
        return list(specs)
    return [spec if spec.has_repo else spec.model_copy(update={"skips_setup": True}) for spec in specs]
