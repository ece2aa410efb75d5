"""Something that an agent program would use when its user starts it: hooks, MCP servers, skills and the like."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Extra:
    place: str
    what: str
    used_by: tuple[str, ...] = ()
    """The agents that get it, as `agent_of` names them."""
    is_users: bool = False
    """Whether it is on the user's machine alone, and so does not reach a shared fleet."""
