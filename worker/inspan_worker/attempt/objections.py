"""Why work cannot land, whatever its gate says."""

from collections.abc import Sequence

from inspan_core.globs import Globs
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.briefing import printable, prompt
from inspan_worker.attempt.working_copy import ChangedFile, WorkingCopy

MOST_NAMED = 20


def objection(working_copy: WorkingCopy, protected: Sequence[str]) -> Outcome | None:
    changed = working_copy.changed_files()
    return (
        _cannot_travel(working_copy, changed)
        or _secrets(working_copy, changed)
        or _protected_paths(changed, protected)
        or _conflict_markers(working_copy, changed)
    )


def _cannot_travel(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    workspace = working_copy.workspace
    problems = list(working_copy.outside_tree)
    problems += [f"{file.path} is a submodule" for file in changed if file.is_submodule]
    problems += [f"{path} is a Git LFS file" for path in workspace.lfs_files(_present(changed))]
    if problems:
        return working_copy.fail_and_keep("cannot_travel", f"a change cannot travel in a bundle: {_some(problems)}")
    if working_copy.is_empty and (refs := workspace.refs_aside()):
        why = f"it left its work on {_some(refs)}, and not in the working directory"
        return working_copy.fail_and_keep("cannot_travel", why)
    return None


def _secrets(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    paths = _some([file.path for file in changed if working_copy.leaks.is_masked(file.path, file.blob)])
    if not paths:
        return None
    return Outcome.of("again", "secret", f"it holds a secret, in {paths}", prompt("secret", paths=paths))


def _protected_paths(changed: Sequence[ChangedFile], protected: Sequence[str]) -> Outcome | None:
    if not protected:
        return None
    globs = Globs(protected)
    paths = _some([file.path for file in changed if globs.matches(file.path)])
    if not paths:
        return None
    return Outcome.of(
        "again", "protected_path", f"it changes protected paths: {paths}", prompt("protected", paths=paths)
    )


def _conflict_markers(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    if working_copy.is_empty:
        return None
    paths = _some(working_copy.markers.left_in(working_copy.tree, working_copy.parents, _present(changed)))
    if not paths:
        return None
    text = f"it leaves conflict markers in {paths}"
    return Outcome.of("again", "conflict_markers", text, prompt("conflicts", paths=paths))


def _present(changed: Sequence[ChangedFile]) -> list[str]:
    return [file.path for file in changed if not file.is_deleted]


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    named = printable(", ".join(distinct[:MOST_NAMED]))
    if len(distinct) > MOST_NAMED:
        return f"{named} and {len(distinct) - MOST_NAMED} more"
    return named
