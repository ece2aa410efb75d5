"""Each kind by the name that a workstream has for it."""

from inspan_core.job.spec import KindName
from inspan_worker.attempt.kind import Kind
from inspan_worker.kinds.answer import ANSWER
from inspan_worker.kinds.chore import MERGE, REGATE, REVERT
from inspan_worker.kinds.code import CODE
from inspan_worker.kinds.memory import MEMORY
from inspan_worker.kinds.plan import PLAN
from inspan_worker.kinds.recipe.kind import RECIPE
from inspan_worker.kinds.research import RESEARCH
from inspan_worker.kinds.review import REVIEW

KINDS: dict[KindName, Kind] = {
    "code": CODE,
    "answer": ANSWER,
    "recipe": RECIPE,
    "plan": PLAN,
    "review": REVIEW,
    "research": RESEARCH,
    "memory": MEMORY,
    "merge": MERGE,
    "revert": REVERT,
    "regate": REGATE,
}
