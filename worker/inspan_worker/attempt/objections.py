"""Why work cannot land, whatever its gate says."""

from collections.abc import Sequence

from inspan_core.globs import Globs
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.own_history import STASH
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.prompts import some
from inspan_worker.workspace.trees import ChangedFile


def objection(working_copy: WorkingCopy, protected: Sequence[str]) -> Outcome | None:
    changed = working_copy.changed_files()
    return (
        _cannot_travel(working_copy, changed)
        or _undone_commits(working_copy)
        or _changes_aside(working_copy)
        or _secrets(working_copy, changed)
        or _protected_paths(changed, protected)
        or _conflict_markers(working_copy, changed)
    )


def _cannot_travel(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    problems = [*working_copy.outside_tree, *(f"{file.path} is a submodule" for file in changed if file.is_submodule)]
    if problems:
        return working_copy.fail_and_keep("cannot_travel", f"a change cannot travel in a bundle: {some(problems)}")
    return None


def _undone_commits(working_copy: WorkingCopy) -> Outcome | None:
    paths = some(working_copy.undone)
    if not paths:
        return None
    text = f"it undid commits that are not its own, in {paths}"
    return Outcome.of("again", "undoes_commits", text, prompt("undone", paths=paths))


def _changes_aside(working_copy: WorkingCopy) -> Outcome | None:
    names = some([name if name.startswith(STASH) else f"the branch {name}" for name in working_copy.notes.aside])
    if not names:
        return None
    text = f"it left changes in {names}, and not in the working directory"
    return Outcome.of("again", "work_aside", text, prompt("aside", names=names))


def _secrets(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    paths = some([file.path for file in changed if working_copy.leaks.is_masked(file.path, file.blob)])
    if not paths:
        return None
    return Outcome.of("again", "secret", f"it holds a secret, in {paths}", prompt("secret", paths=paths))


def _protected_paths(changed: Sequence[ChangedFile], protected: Sequence[str]) -> Outcome | None:
    if not protected:
        return None
    globs = Globs(protected)
    paths = some([file.path for file in changed if globs.matches(file.path)])
    if not paths:
        return None
    return Outcome.of(
        "again", "protected_path", f"it changes protected paths: {paths}", prompt("protected", paths=paths)
    )


def _conflict_markers(working_copy: WorkingCopy, changed: Sequence[ChangedFile]) -> Outcome | None:
    if working_copy.is_empty:
        return None
    paths = some(working_copy.markers.left_in(working_copy.tree, working_copy.parents, _present(changed)))
    if not paths:
        return None
    text = f"it leaves conflict markers in {paths}"
    return Outcome.of("again", "conflict_markers", text, prompt("conflicts", paths=paths))


def _present(changed: Sequence[ChangedFile]) -> list[str]:
    return [file.path for file in changed if not file.is_deleted]
