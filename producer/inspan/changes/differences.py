"""How an edited job differs from its run."""

from dataclasses import dataclass, field

from inspan_core.job.recipes.library import Library
from inspan_core.job.spec import Spec


def is_same_work(old: Spec, new: Spec, old_recipes: Library | None, new_recipes: Library) -> bool:
    """Whether its agent is asked the same. Who is asked, within what limits, and what judges it is no part of that."""
    if _asked(old) != _asked(new):
        return False
    if old.kind != "recipe":
        return True
    return old_recipes is not None and old_recipes.content(old.recipe) == new_recipes.content(new.recipe)


def _asked(spec: Spec) -> tuple[object, ...]:
    return spec.task, spec.context, spec.output_schema, spec.action, spec.kind == "recipe", spec.may_land


@dataclass
class Differences:
    kept: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    consequences: list[str] = field(default_factory=list)
    """Each is part of a sentence."""

    def sentence(self, run: str) -> str:
        if not (self.changed or self.new or self.removed or self.consequences):
            return f"No task of this job has changed, so its run {run} goes on. --again starts anew."
        counts = {"kept": self.kept, "changed": self.changed, "new": self.new, "removed": self.removed}
        counted = ", ".join(f"{len(names):,} {what}" for what, names in counts.items() if names)
        return f"The run {run} goes on: {'; '.join([counted, *dict.fromkeys(self.consequences)])}. --again starts anew."
