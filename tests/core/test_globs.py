"""One dialect for `protect`, `keep` and `copy`, which git reads as the pathspec library does."""

import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Repo
from inspan_core.globs import Globs, ignore_lines

PATHS = [
    "Makefile",
    "docs/Makefile",
    "uv.lock",
    "web/yarn.lock",
    "tests/test_a.py",
    "tests/unit/test_b.py",
    "tests/unit/data.json",
    "src/a.py",
    "src/deep/b.py",
    "node_modules/x/index.js",
    "web/node_modules/y/index.js",
    "app/[id].tsx",
    ".env",
    ".env.test",
    "web/.env",
    "#notes",
    "!keep",
]
CASES = {
    "Makefile": ["Makefile"],
    "**/Makefile": ["Makefile", "docs/Makefile"],
    "*.lock": ["uv.lock", "web/yarn.lock"],
    "./*.lock": ["uv.lock"],
    "./tests/*.py": ["tests/test_a.py"],
    "tests": ["tests/test_a.py", "tests/unit/test_b.py", "tests/unit/data.json"],
    "tests/*": ["tests/test_a.py", "tests/unit/test_b.py", "tests/unit/data.json"],
    "tests/**": ["tests/test_a.py", "tests/unit/test_b.py", "tests/unit/data.json"],
    "tests/*.py": ["tests/test_a.py", "tests/unit/test_b.py"],
    "src/**/*.py": ["src/a.py", "src/deep/b.py"],
    "node_modules": ["node_modules/x/index.js"],
    "**/node_modules": ["node_modules/x/index.js", "web/node_modules/y/index.js"],
    "app/[id].tsx": ["app/[id].tsx"],
    "src/[ab].py": ["src/a.py"],
    ".env*": [".env", ".env.test"],
    "#notes": ["#notes"],
    "!keep": ["!keep"],
    "test": [],
}


@pytest.fixture(scope="module")
def untracked(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("globs") / "project", {})
    repo.write(dict.fromkeys(PATHS, ""))
    return repo


@pytest.mark.parametrize("pattern", CASES)
def test_protect_keep_and_copy_find_the_same_files(untracked, pattern):
    globs, expected = Globs([pattern]), sorted(CASES[pattern])
    by_git = untracked.git("ls-files", "-zoi", *(f"--exclude={line}" for line in ignore_lines([pattern])))
    assert sorted(filter(globs.matches, PATHS)) == expected
    assert sorted(by_git.split("\0")[:-1]) == expected
    assert sorted(globs.files_in(untracked.path)) == expected


names = st.text("ab.", min_size=1, max_size=3).filter(lambda name: name.strip("."))
parts = st.one_of(names, st.sampled_from(["*", "**", "*a", "a*", "a*b", "*.*", "**a"]))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(parts, min_size=1, max_size=3).map("/".join), st.lists(names, min_size=1, max_size=4).map("/".join))
def test_all_that_a_shell_pattern_would_protect_is_protected(pattern, path):
    if fnmatch.fnmatchcase(path, pattern) or fnmatch.fnmatchcase(path, f"{pattern}/*"):
        assert Globs([pattern]).matches(path)
