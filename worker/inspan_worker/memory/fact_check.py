"""Whether what is known bears a statement out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from inspan_core.facts.fact import Fact, identify
from inspan_worker.memory.memory_model import MemoryModel, prompt

Finding = Literal["supported", "contradicted", "unknown"]


class Judgement(BaseModel):
    reason: str = ""
    fact_ids: list[str] = []
    verdict: Finding


@dataclass(frozen=True)
class FactCheck:
    finding: Finding
    reason: str
    facts: list[Fact] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([f"{self.finding}: {self.reason}", *map(str, self.facts)])


async def judge(model: MemoryModel, statement: str, facts: Sequence[Fact]) -> FactCheck:
    """A hit is not support: a fact that shares a statement's words may say the opposite."""
    if not facts:
        return FactCheck("unknown", "No stored fact bears on it.")
    if [(fact.id, fact.superseded_by) for fact in facts] == [(identify(statement), "")]:
        return FactCheck("supported", "It is stored in these words, and nothing else bears on it.", list(facts))
    message = prompt("statement", facts="\n".join(map(str, facts)), statement=statement)
    judgement = await model.structured(prompt("verify"), message, Judgement)
    cited = [fact for fact in facts if fact.id in {id.strip("[] ") for id in judgement.fact_ids}]
    if not cited and judgement.verdict != "unknown":
        return FactCheck("unknown", "The model named no stored fact for its verdict.")
    return FactCheck(judgement.verdict, judgement.reason, cited)
