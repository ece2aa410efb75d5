"""The rules of the source that import-linter cannot hold."""

import ast
import re
from collections import Counter
from pathlib import Path

from inspan_worker.backends import BUILT_IN

ROOT = Path(__file__).parents[1]
TREES = {
    path.relative_to(ROOT): ast.parse(path.read_text())
    for folder in ("core", "worker", "producer")
    for path in (ROOT / folder).rglob("*.py")
}


def test_no_two_classes_have_one_name():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_a_package_only_re_exports():
    definitions = [
        f"{path}: {node.name}"
        for path, tree in TREES.items()
        for node in tree.body
        if path.name == "__init__.py" and isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    assert [name for name in definitions if not name.endswith("__getattr__")] == []


def test_nothing_outside_backends_names_a_backend():
    naming = [
        f"{path}:{node.lineno}"
        for path, tree in TREES.items()
        if not re.search("/backends/|/nesting/bridge.py", str(path))  # the bridge names programs, to translate flags
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in list(BUILT_IN)
    ]
    assert naming == []
