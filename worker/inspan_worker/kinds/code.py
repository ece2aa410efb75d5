"""One agent changes the code, in one conversation."""

from inspan_worker.attempt.agent import TurnOptions
from inspan_worker.attempt.kind import Assignment, Kind, Turns

ONLY_CONVERSATION = ""


def converse(assignment: Assignment) -> Turns:
    options = TurnOptions(key=ONLY_CONVERSATION, schema=assignment.spec.output_schema)
    return assignment.agent.turn(assignment.briefing.opening(), options)


CODE = Kind(has_checkout=True, has_setup=True, has_gates=True, start=converse)
