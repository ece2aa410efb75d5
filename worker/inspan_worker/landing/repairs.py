"""Work under repair keeps its place: newer work that changes the files of its conflict waits for it.

So repairs take turns where their files overlap, and nowhere else; and no stream of quick landings starves a slow one.
"""

from functools import lru_cache
from pathlib import Path

from inspan_core.git.git import Git
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.batch import Batch
from inspan_core.run.reason import Reason
from inspan_worker.prompts import some


def waits_for_repairs(batch: Batch, cache: GitCache) -> dict[str, Reason]:
    """Return the work that has to wait, by id. A repair that is held on a red base keeps nobody waiting."""
    repairs = sorted((repair.since_ms, repair.id, repair.files) for repair in batch.repairs if not repair.is_held)
    waits = {}
    for work in batch.queued:
        older = [(name, files) for since_ms, name, files in repairs if (since_ms, name) < (work.since_ms, work.spec.id)]
        if not older:
            continue
        cache.require(work.commit)
        changed = _changed_files(cache.path, work.start, work.commit)
        for name, files in older:
            if overlap := sorted(changed.intersection(files)):
                waits[work.spec.id] = Reason(
                    "repair", f"it waits for {name}, which mends a conflict in {some(overlap)}"
                )
                break
    return waits


@lru_cache(1024)
def _changed_files(git_dir: Path, start: str, commit: str) -> frozenset[str]:
    return frozenset(Git.isolated(git_dir).names("diff-tree", "-r", "-z", "--name-only", start, commit))
