"""What a reviewer answers."""

from dataclasses import dataclass

APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "comments": {"type": "string"}},
    "required": ["approved", "comments"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Approval:
    approved: bool
    comments: str
