"""One table of suite.toml."""

from pydantic import BaseModel

from inspan.evaluation.graded_question import GradedQuestion
from inspan.evaluation.source_text import SourceText


class Level(BaseModel):
    name: str
    documents: list[SourceText]
    questions: list[GradedQuestion]
    lesson: str = ""
    """If set, the learner writes this lesson, and a student who has learned nothing else takes the questions."""
