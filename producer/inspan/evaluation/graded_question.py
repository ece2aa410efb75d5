"""A question, with the patterns that grade its answer."""

import re

from pydantic import BaseModel

from inspan_worker.memory.answering import Answer


class GradedQuestion(BaseModel):
    ask: str
    expect: list[str] = []
    """Patterns that must all be in the answer. With none, the right answer is not to know."""

    def accepts(self, answer: Answer) -> bool:
        if not self.expect:
            return not answer.is_known
        if not answer.is_known:
            return False
        text = without_citations(answer)
        return all(re.search(pattern, text, re.IGNORECASE | re.DOTALL) for pattern in self.expect)


def without_citations(answer: Answer) -> str:
    """A citation's number must not pass for the number that was asked for."""
    return re.sub(r" \[\d+\]", "", answer.text)
