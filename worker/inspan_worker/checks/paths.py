"""What a file's path says of it."""

import posixpath
from collections.abc import Collection

from inspan_worker.checks import languages
from inspan_worker.checks.file_tree import FileTree, inside
from inspan_worker.checks.runners import PYTHON_RUNNER_MODULES


def is_test(path: str, text: str = "") -> bool:
    """Return whether a file is a test, or something that tests read."""
    if languages.PROSE.search(path):
        return False
    if languages.TEST_DATA.search(path):
        return True
    return bool(languages.TEST_CODE.search(path) and languages.language_of(path, text))


def is_run_before_other_tests(path: str, tree: FileTree) -> bool:
    return path.endswith("/__init__.py") and any(other.endswith(".py") for other in _beside_or_below(path, tree))


def shadows(path: str, tree: FileTree, gate_folders: Collection[str]) -> bool:
    """Return whether a new file would be found in place of a runner, a test or the code under test, or hide tests."""
    if posixpath.basename(path) == "go.mod":  # `./...` does not enter another module
        return any(other.endswith("_test.go") for other in _beside_or_below(path, tree))
    if not path.endswith(".py"):
        return False
    module = path.removesuffix(".py").removesuffix("/__init__").removesuffix("/__main__")
    folder, name = posixpath.split(module)
    if f"{module}.py" in tree and is_test(f"{module}.py"):
        return True
    if name in PYTHON_RUNNER_MODULES:
        return folder in (*gate_folders, "src") or is_test(path)
    is_on_search_path = is_test(path) and inside(folder, "__init__.py") not in tree and path == f"{module}.py"
    roots = [inside(root, source) for root in gate_folders for source in ("", "src")]
    rivals = [inside(root, name + ending) for root in roots for ending in (".py", "/__init__.py")]
    return is_on_search_path and any(rival in tree and not is_test(rival) for rival in rivals)


def _beside_or_below(path: str, tree: FileTree) -> list[str]:
    folder = posixpath.dirname(path)
    return [other for other in tree.entries if other.startswith(f"{folder}/")]
