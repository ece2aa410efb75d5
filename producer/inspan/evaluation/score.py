"""How one backend did on one level."""

from dataclasses import dataclass, field


@dataclass
class Score:
    asked: int
    passed: int = 0
    wrong: dict[str, str] = field(default_factory=dict)
    """Each question that failed, with the answer that it got."""
    error: str | None = None

    def __str__(self) -> str:
        return "error" if self.error else f"{self.passed}/{self.asked}"
