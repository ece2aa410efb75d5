"""Reading a gate never fails, whatever its files hold, and a script that it starts with is found. Nothing is run."""

from inspan_core.run.gate import Gate
from inspan_worker.checks.file_tree import EXECUTABLE, FileTree, TreeEntry
from inspan_worker.checks.gate_parts import GateParts

NAMES = ["Makefile", "a.sh", "package.json", "justfile", "check.py", "tox.ini", "sub/Makefile", "first.sh"]
SEEDS = [
    'A=sub; cd $A && make -C .. test 2>/dev/null | tee l; sh -c "$(./a.sh `b`)"\ftest: b\n\t@./a.sh $(B)\nB = 1\fmake',
    "make\finclude sub/*\ndefine A\nb\nendef\n.PHONY: a\n%.o a: ; $(A) $<\f\f\f\f\f\fb:\n\tc",
    'npm run test -w\f\f\f{"scripts": {"test": "yarn b", "b": "node a.js"}}',
    "just a; uv run python -m check; tox\f\f\f\fa b:\n  c {{d}}\fimport a\nrun('b')\f[testenv]\ncommands = pytest",
]
WORDS = [
    "make ",
    "npm ",
    "sh -c ",
    "python -m ",
    "cd ",
    "$(",
    "${A:-",
    "$A",
    "A=$A$A$A$A;",
    "<<",
    "&&",
    "\\\n",
    "define ",
]
WORDS += ["include ", "\n\t", "diff ", "source ", "npm " * 15, "[" * 50, "null", "export "]


def check(data):
    command, *contents = data.split(b"\f")
    files = dict.fromkeys(NAMES, b"") | dict(zip(NAMES, contents, strict=False))
    tree = FileTree({name: TreeEntry(EXECUTABLE, name) for name in files}, files.__getitem__)
    parts = GateParts(tree, [Gate(f"./first.sh; true\n{command.decode(errors='ignore')}")])
    assert "first.sh" in parts.scripts
    for excerpts in parts.excerpts.values():
        for excerpt in excerpts:
            assert excerpt(tree) == excerpt(tree)
