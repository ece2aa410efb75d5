"""The folder in which an attempt's agent starts."""

from pathlib import Path

from inspan_core.errors import InputError
from inspan_core.job.spec import Spec
from inspan_worker.process.folders import folder_problem, make_folder


def prepare_folder(root: Path, spec: Spec, has_earlier_work: bool) -> str:
    """Return the workstream's `dir`, which is created if the task is to fill it, or if earlier work removed it."""
    if not folder_problem(root, spec.dir):
        return spec.dir
    if has_earlier_work or spec.may_create(spec.dir):
        make_folder(root, spec.dir)
    if problem := folder_problem(root, spec.dir):
        raise InputError(f"it cannot start in its `dir`: {problem}. Name another, or a task that is to create it")
    return spec.dir
