"""One of several rival agents for a workstream."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from inspan_core.job.section import Section
from inspan_core.job.values import Names, Word

MOST_CANDIDATES = 10


class Candidate(Section):
    backend: Names = ()
    model: Word = ""
    agent_binary: Word = ""

    def in_place_of(self, backend: tuple[str, ...], model: str, binary: str) -> tuple[tuple[str, ...], str, str]:
        """What it leaves out is the workstream's. But a workstream's model is no model of another backend."""
        if backend and self.backend and self.backend != backend:
            model = ""
        return self.backend or backend, self.model or model, self.agent_binary or binary


def _candidates(value: Any) -> Any:
    """A number stands for as many that are alike, and a name in the list for a backend."""
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < MOST_CANDIDATES:
        value = int(value)
    is_number = isinstance(value, int) and not isinstance(value, bool)
    if not (is_number or isinstance(value, list | tuple)):
        raise ValueError("it is a number, or a list such as [{backend: claude}, {backend: mini, model: gpt-5}]")
    count = value if is_number else len(value)
    if count > MOST_CANDIDATES or (is_number and count < 1):
        raise ValueError(f"a workstream has 1 to {MOST_CANDIDATES} candidates, not {count}")
    if is_number:
        return [{}] * count
    return [{"backend": item} if isinstance(item, str) else item for item in value]


Candidates = Annotated[tuple[Candidate, ...], BeforeValidator(_candidates)]
