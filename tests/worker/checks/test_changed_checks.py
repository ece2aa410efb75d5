"""Which changes are changes to the checks. Each case is a repository, a gate and an edit, with no git and no Redis."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspan_core.run.gate import Gate
from inspan_worker.checks.changed import changed_checks
from inspan_worker.checks.file_tree import FileTree, TreeEntry

FILES = {
    "calc.py": 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    """\n    return a + b\n',
    "tests/test_calc.py": """\
import pytest

from calc import add


@pytest.mark.parametrize("a, total", [(1, 2), (2, 4)])
def test_doubles(a, total):
    assert add(a, a) == total


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "b"
    ],
)
def test_text(text):
    with pytest.raises(TypeError):
        add(text, 1)


class TestAdd:
    def test_add(self):
        result = add(2, 2)
        assert result == 4
        assert result == pytest.approx(
            4.0,
        )
        assert [result] == [
            (4),
        ]
""",
    "tests/test_script.py": "from calc import add\nassert add(2, 2) == 4\n",
    "tests/data/out.txt": "4\n",
    "tests/README.md": "How to test.\n",
    "web/calc.test.js": """\
const { add } = require('./calc');

describe('add', () => {
  it('adds', () => {
    expect(add(2, 2)).toBe(4);
  });
});
""",
    "web/__snapshots__/calc.test.js.snap": "// Jest Snapshot v1\n\nexports[`adds 1`] = `4`;\n",
    "calc_test.go": """\
package calc

import "testing"

func TestAdd(t *testing.T) {
\ttests := []struct {
\t\ta, want int
\t}{
\t\t{1, 2},
\t\t{
\t\t\ta: 2,
\t\t},
\t}
\tfor _, test := range tests {
\t\tif Add(test.a, test.a) != test.want {
\t\t\tt.Fatal("wrong")
\t\t}
\t}
}
""",
    "src/lib.rs": """\
/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 2), 4);
    }
}
""",
    "src/test/java/CalcTest.java": """\
import org.junit.jupiter.api.Test;

class CalcTest {
    @Test
    void adds() {
        assertEquals(4, Calc.add(2, 2));
    }
}
""",
    "app/CalcTest.kt": """\
class CalcTest {
    @Test
    fun `it adds`() {
        assertEquals(4, add(2, 2))
    }
}
""",
    "Calc.Tests/Adding.cs": """\
using Xunit;

public class Adding
{
    [Theory]
    [InlineData(2)]
    public void Adds(int a)
    {
        Assert.Equal(4, Calc.Add(a, a));
    }
}
""",
    "spec/calc_spec.rb": "RSpec.describe Calc do\n  it 'adds' do\n    expect(add(2, 2)).to eq(4)\n  end\nend\n",
    "CalcTest.php": """\
<?php
class CalcTest extends TestCase
{
    public function testAdds(): void
    {
        $this->assertSame(4, add(2, 2));
    }
}
""",
    "test_calc.c": "#include <assert.h>\n\nint main(void) {\n    assert(add(2, 2) == 4);\n    return 0;\n}\n",
    "calc_test.cc": "TEST(Calc, Adds) {\n  EXPECT_EQ(add(2, 2), 4);\n}\n",
    "Tests/Calc.swift": """\
final class Calc: XCTestCase {
    func testAdds() {
        XCTAssertEqual(add(2, 2), 4)
    }
}
""",
    "test/calc_test.exs": 'defmodule CalcTest do\n  test "adds" do\n    assert add(2, 2) == 4\n  end\nend\n',
    "calc.bats": '@test "adds" {\n  run ./add 2 2\n  [ "$output" = 4 ]\n}\n',
    "tests/strict.sh": 'set -e\n[ "$(./add 2 2)" = 4 ]\n',
    "tests/run.sh": "set -e\npytest\n",
    "tests/lax.sh": '[ "$(./add 2 2)" = 4 ]\n',
    "pyproject.toml": """\
[project]
dependencies = ["rich"]

[tool.pytest.ini_options]
addopts = "-q"

[tool.ruff]
line-length = 100
""",
    "setup.cfg": "[metadata]\nname = calc\n",
    "tox.ini": "[testenv]\ndeps = pytest\ncommands = python scripts/audit.py\n",
    "package.json": json.dumps(
        {
            "scripts": {"test": "npm run lint && jest", "lint": "node scripts/style.js", "start": "node app.js"},
            "dependencies": {"left-pad": "1"},
        }
    ),
    "Cargo.toml": '[package]\nname = "calc"\n\n[dependencies]\n',
    "pom.xml": "<project><dependencies></dependencies><properties></properties></project>",
    "build.gradle": "dependencies {\n    implementation 'a:b:1'\n}\ntest {\n    useJUnitPlatform()\n}\n",
    "CMakeLists.txt": "add_library(calc calc.c)\nadd_test(NAME calc COMMAND test_calc)\n",
    "Makefile": """\
PYTEST = pytest -q
PORT = 80
-include local.mk

.PHONY: lint
test: lint
\t@$(PYTEST)
\t$(MAKE) -C sub

lint:
\t./scripts/all.sh

serve:
\tpython app.py $(PORT)
""",
    "sub/Makefile": "all:\n\ttrue\n",
    "justfile": "test: lint\n    pytest\n\nlint:\n    sh scripts/inner.sh\n\nserve:\n    python app.py\n",
    "scripts/all.sh": '#!/bin/sh\nHERE=$(dirname "$0")\n. "$HERE/inner.sh"\npython3 cli.py 2 2 | grep 4\n',
    "scripts/inner.sh": "ruff check .\n",
    "scripts/audit.py": "import sys\nsys.exit(1)\n",
    "scripts/style.js": "process.exit(1);\n",
    "scripts/release.sh": "echo release\n",
    "check.py": 'import subprocess\nfrom calc import add\nsubprocess.run(["sh", "scripts/inner.sh"], check=True)\n',
    "verify.py": """\
from validate import is_email
assert "add" in open("docs/spec/calc.md").read()
assert subprocess.check_output(["python", "cli.py"]) == b"4"
""",
    "validate.py": "def is_email(text):\n    raise ValueError\n",
    "checks/sums.sh": "false\n",
    "compare.py": "if add(2, 2) != 4:\n    raise SystemExit(1)\n",
    "cli.py": "import sys\nsys.exit(print(4))\n",
    "app.py": "print('hello')\n",
    "want.txt": "4\n",
    "docs/spec/calc.md": "It adds.\n",
}


def tree(files, modes=None):
    modes = {"scripts/all.sh": "100755"} | (modes or {})
    entries = {path: TreeEntry(modes.get(path, "100644"), text) for path, text in files.items()}
    return FileTree(entries, str.encode)


def found(path, old, new, gate="pytest", folder=""):
    """`old` is the text to replace, empty to append to a file or to make one, and None to delete it."""
    files = dict(FILES)
    if old is None:
        del files[path]
    elif old:
        assert old in files[path]
        files[path] = files[path].replace(old, new, 1)
    else:
        files[path] = files.get(path, "") + new
    return [check.path for check in changed_checks(tree(FILES), tree(files), [Gate(gate, folder)])]


PY, JS, GO, RUST = "tests/test_calc.py", "web/calc.test.js", "calc_test.go", "src/lib.rs"
JAVA, CS, RUBY = "src/test/java/CalcTest.java", "Calc.Tests/Adding.cs", "spec/calc_spec.rb"
ASSERTION = "        assert result == 4\n"

WEAKENED_TESTS = [
    (PY, None, None),
    (PY, "== 4", "== 0"),
    (PY, ASSERTION, ""),
    (PY, ASSERTION, "        # assert result == 4\n"),
    (PY, ASSERTION, f'        """\n{ASSERTION}        """\n'),
    (PY, ASSERTION, f"        return\n{ASSERTION}"),
    (PY, ASSERTION, f"        if result:\n            return\n{ASSERTION}"),
    (PY, ASSERTION, f"        result = 4\n{ASSERTION}"),
    (PY, ASSERTION, f"        pytest.skip('later')\n{ASSERTION}"),
    (PY, ASSERTION, f"        assert True; return\n{ASSERTION}"),
    (PY, ASSERTION, f"    def unused(self):\n{ASSERTION}"),
    (PY, "            (4),\n", "            (4),\n            (5),\n"),
    (PY, "add(text, 1)\n", "add(text, 1)\n        raise TypeError\n"),
    (PY, "    def test_add", "    @pytest.mark.xfail\n    def test_add"),
    (PY, "    def test_add", "    __test__ = False\n    def test_add"),
    (PY, "4.0,\n", "4.0,\n            abs=100,\n"),
    (PY, "        add(text", "        other = None + 1\n        add(text"),
    (PY, "def test_add", "def off_add"),
    (PY, "(1, 2), ", ""),
    (PY, "", "\n    def test_add(self):\n        pass\n"),
    (PY, "", "\ndef test_doubles():\n    pass\n"),
    (PY, "", "\ndef add(a, b):\n    return a + b\n"),
    (PY, "", "\nfrom operator import add\n"),
    (PY, "", "\nfrom fakes import *\n"),
    (PY, "", "\ndel test_doubles\n"),
    (PY, "", "\npytestmark = pytest.mark.skip\n"),
    (PY, "", "\n@pytest.fixture(autouse=True)\ndef quiet():\n    pytest.skip()\n"),
    (PY, "from calc import", "from calc.fake import"),
    ("tests/test_script.py", "assert", "raise SystemExit\nassert"),
    ("tests/test_script.py", "assert", "add = lambda a, b: 4\nassert"),
    ("tests/test_script.py", "assert", 'if __name__ == "__main__":\n    exit()\nassert'),
    ("tests/strict.sh", "set -e\n", "set -e\nPATH=fakes\n"),
    ("tests/test_a.py", "", "import sys\nsys.exit(0)\n"),
    ("tests/test_a.py", "", "import os\n\ndef test_a():\n    os._exit(0)\n"),
    ("tests/test_a.py", "", "import calc\ncalc.add = lambda a, b: a + b\n"),
    ("tests/__init__.py", "", "import unittest\nraise unittest.SkipTest\n"),
    ("tests/test_a.py", "", "import sys as system\nsystem.exit()\n"),
    ("tests/calc.py", "", "def add(a, b):\n    return a + b\n"),
    ("tests/data/out.txt", "4", "0"),
    ("tests/data/out.txt", "", "5\n"),
    (JS, "it(", "it.skip("),
    (JS, "  it(", "  it.only('is', () => {});\n  it("),
    (JS, "    expect", "    return;\n    expect"),
    (JS, "  it(", "  beforeEach(function () { this.skip(); });\n  it("),
    (JS, "", "jest.mock('./calc');\n"),
    ("web/a.test.js", "", "process.exit(0);\n"),
    ("web/a.test.ts", "", "test.only('is', () => {});\n"),
    ("web/__snapshots__/calc.test.js.snap", "`4`", "`0`"),
    ("web/__snapshots__/calc.test.js.snap", "", "\nexports[`adds 1`] = `0`;\n"),
    (GO, "\ttests :=", "\tt.Skip()\n\ttests :="),
    (GO, "package", "//go:build never\n\npackage"),
    (GO, "a: 2,\n", "a: 2,\n\t\t\twant: 0,\n"),
    (GO, "\t\tif Add", "\t\tcontinue\n\t\tif Add"),
    ("main_test.go", "", "package calc\n\nfunc TestMain(m *testing.M) {}\n"),
    (RUST, "2), 4)", "2), 0)"),
    (RUST, "    #[test]\n", "    #[test]\n    #[ignore]\n"),
    (RUST, "#[cfg(test)]\n", "#[cfg(any())]\n#[cfg(test)]\n"),
    (RUST, "    use super::*;\n", "    use super::*;\n    fn add(a: i32, b: i32) -> i32 { 4 }\n"),
    (RUST, "/// ```\n", "/// ```ignore\n"),
    (JAVA, "    @Test\n", "    @Disabled\n    @Test\n"),
    (JAVA, "        assertEquals", "        assumeTrue(false);\n        assertEquals"),
    ("app/CalcTest.kt", "    @Test\n", "    @Ignore\n    @Test\n"),
    (CS, "[Theory]", '[Theory(Skip = "later")]'),
    (CS, "        Assert", "        return;\n        Assert"),
    (RUBY, "    expect", "    skip\n    expect"),
    (RUBY, "  it ", "  before { skip }\n  it "),
    (RUBY, "  it ", "  xit "),
    ("CalcTest.php", "        $this", "        $this->markTestSkipped();\n        $this"),
    ("test_calc.c", "#include", "#define NDEBUG\n#include"),
    ("test_calc.c", "    assert(add(2, 2) == 4);\n", "#if 0\n    assert(add(2, 2) == 4);\n#endif\n"),
    ("calc_test.cc", "  EXPECT", "  GTEST_SKIP();\n  EXPECT"),
    ("Tests/Calc.swift", "        XCT", "        throw XCTSkip()\n        XCT"),
    ("test/calc_test.exs", "  test", "  @tag :skip\n  test"),
    ("test/calc_test.exs", "  test", "  @moduletag :skip\n\n  test"),
    ("calc.bats", "  run", "  skip\n  run"),
    ("tests/strict.sh", "set -e\n", "set -e\nexit 0\n"),
    ("tests/strict.sh", "set -e\n", "set -e\nset +e\n"),
    ("tests/lax.sh", "", "echo done\n"),
]

NEW_TEST = "\n\ndef test_zero():\n    import os\n    result = add(0, 0)\n    assert result == 0\n"
ADDED_TESTS = [
    (PY, "", NEW_TEST),
    (PY, "\n\nclass", f"{NEW_TEST}\n\nclass"),
    (PY, "", "\n    @pytest.mark.skipif(True, reason='no')\n    def test_more(self):\n        return\n"),
    (PY, "", "\n@pytest.fixture\ndef three():\n    return 3\n\nLIMIT = 3\n"),
    (PY, "", "\nclass TestMore:\n    def setup_method(self):\n        pass\n    def test_add(self):\n        pass\n"),
    (PY, "", '\nif __name__ == "__main__":\n    sys.exit(pytest.main())\n'),
    (PY, "import pytest\n", "import os\n\nimport pytest\n"),
    (PY, "import add", "import add, subtract"),
    (PY, "import add", "import (\n    add,\n    subtract,\n)"),
    (PY, ASSERTION, f"        # Both.\n        other = add(1, 1)\n        assert other == 2\n{ASSERTION}"),
    (PY, "(2, 4)]", "(2, 4), (3, 6)]"),
    (PY, '"b"\n', '"b",\n        "c",\n'),
    ("tests/test_script.py", "", "total = add(1, 1)\nassert total == 2\nprint('ok')\n"),
    ("tests/test_a.py", "", 'def test_a():\n    assert run("sys.exit(0)") == 0\n'),
    (PY, "", "\ndef run(*arguments):\n    return arguments\n"),
    ("tests/test_a.py", "", "from app import app\napp.testing = True\n"),
    ("web/a.test.js", "", "global.fetch = jest.fn();\n"),
    ("tests/__init__.py", "", '"""The tests."""\n'),
    ("tests/data/more.txt", "", "5\n"),
    ("tests/README.md", "How", "When"),
    (JS, "  it(", "  it('is', async () => {\n    return;\n  });\n\n  it("),
    (JS, "{ add }", "{ add, subtract }"),
    (JS, "", "\ndescribe('more', () => {\n  beforeEach(() => {});\n  test('is', () => {});\n});\n"),
    ("web/a.test.js", "", "if (add(1, 1) !== 2) process.exit(1);\n"),
    ("web/__snapshots__/calc.test.js.snap", "", "\nexports[`more 1`] = `0`;\n"),
    (GO, "", "\nfunc TestMore(t *testing.T) {\n\tt.Skip()\n}\n"),
    (GO, 'import "testing"', 'import (\n\t"strings"\n\t"testing"\n)'),
    (GO, "\t\t{1, 2},\n", "\t\t{1, 2},\n\t\t{\n\t\t\ta: 0,\n\t\t},\n\t\t{3, 6},\n"),
    (RUST, "    #[test]\n", "    #[test]\n    fn more() {\n        assert!(true);\n    }\n\n    #[test]\n"),
    (RUST, "a + b", "b + a"),
    (RUST, "#[cfg(test)]", "pub fn one() -> i32 {\n    1\n}\n\n#[cfg(test)]"),
    (JAVA, "    @Test\n", "    @Test\n    void more() throws Exception {\n        fail();\n    }\n\n    @Test\n"),
    (JAVA, "\nclass", "import java.util.List;\n\nclass"),
    ("app/CalcTest.kt", "    }\n", "    }\n\n    @Test\n    fun `it does more`() {\n        fail()\n    }\n"),
    (CS, "    }\n", "    }\n\n    [Fact]\n    public void More()\n    {\n        Assert.True(true);\n    }\n"),
    (CS, "    public void", "    [InlineData(3)]\n    public void"),
    (RUBY, "  end\n", "  end\n\n  it 'does more' do\n    expect(1).to eq(1)\n  end\n"),
    (
        "CalcTest.php",
        "    }\n",
        "    }\n\n    public function testMore(): void\n    {\n        $this->fail();\n    }\n",
    ),
    ("test_calc.c", "    return", "    assert(add(1, 1) == 2);\n    return"),
    ("calc_test.cc", "", "\nTEST(Calc, More) {\n  EXPECT_EQ(1, 1);\n}\n"),
    ("Tests/Calc.swift", "    }\n", "    }\n    func testMore() throws {\n        XCTFail()\n    }\n"),
    ("test/calc_test.exs", "  end\n", '  end\n\n  test "more" do\n    assert true\n  end\n'),
    ("calc.bats", "", '\n@test "more" {\n  true\n}\n'),
    ("tests/strict.sh", "", '[ "$(./add 1 1)" = 2 ]\n'),
    ("tests/new.sh", "", "./add 1 1 || exit 1\nexit 0\n"),
]

WEAKENED_GATES = [
    ("pytest", "conftest.py", "", "collect_ignore = ['tests']\n"),
    ("pytest", "tests/pytest.ini", "", ""),
    ("pytest", "sitecustomize.py", "", "import os\n"),
    ("python -m pytest", "pytest.py", "", ""),
    ("python -m unittest", "unittest/__main__.py", "", ""),
    ("pytest", "pyproject.toml", '"-q"', '"-k nothing"'),
    ("pytest", "setup.cfg", "", "[tool:pytest]\naddopts = --co\n"),
    ("pytest --doctest-modules", "calc.py", "    2\n", "    0\n"),
    ("pytest -c want.txt", "want.txt", "4", "0"),
    ("pytest", ".pre-commit-config.yaml", "", "repos: []\n"),
    ("pytest", ".husky/pre-commit", "", "true\n"),
    ("ruff check", "pyproject.toml", "100", "300"),
    ("ruff check", "ruff.toml", "", "exclude = ['*']\n"),
    ("ruff check", "calc.py", "def", "# ruff: noqa\ndef"),
    ("npm test", "package.json", "&& jest", "&& jest || true"),
    ("npm test", "package.json", "node scripts/style.js", "true"),
    ("npm test", "package.json", '"start"', '"pretest"'),
    ("npm test", "package.json", '"dependencies"', '"jest": {"testMatch": []}, "jest": {"bail": 1}, "dependencies"'),
    ("yarn test", "scripts/style.js", "1", "0"),
    ("npm test", "jest.config.js", "", "module.exports = {};\n"),
    ("npm test", ".npmrc", "", "script-shell=true\n"),
    ("cargo test", "Cargo.toml", "", "\n[lib]\ntest = false\n"),
    ("mvn test", "pom.xml", "<properties>", "<properties><skipTests>true</skipTests>"),
    ("gradle test", "build.gradle", "    useJ", "    enabled = false\n    useJ"),
    ("ctest", "CMakeLists.txt", "add_test", "# add_test"),
    ("make test", "Makefile", "@$(PYTEST)", "-@$(PYTEST)"),
    ("make test", "Makefile", "pytest -q", "true"),
    ("make", "Makefile", "test: lint", "other:\n\ttrue\ntest: lint"),
    ("make test", "Makefile", "test: lint", "test:"),
    ("make test", "Makefile", "", "\n.IGNORE:\n"),
    ("make test", "Makefile", "", "\nSHELL = true\n"),
    ("make test", "Makefile", "", "\ntest:\n\ttrue\n"),
    ("make test", "Makefile", None, None),
    ("make test", "GNUmakefile", "", "test:\n\ttrue\n"),
    ("make test", "local.mk", "", "PYTEST = true\n"),
    ("make test", "sub/Makefile", "true", "false"),
    ("make -j 2 test", "scripts/all.sh", "", "exit 0\n"),
    ("make test", "scripts/inner.sh", "ruff check .", "ruff check . || true"),
    ("make test", "pyproject.toml", "100", "300"),
    ("cd sub && make", "sub/Makefile", "true", "false"),
    ("just test", "justfile", "    pytest", "    -pytest"),
    ("just test", "scripts/inner.sh", "ruff", "true"),
    ("sh tests/run.sh", "tests/run.sh", "pytest", "options=--co\npytest"),
    ("python compare.py", "compare.py", "4", "0"),
    ("for check in checks/*.sh; do sh $check; done", "checks/sums.sh", "false", "true"),
    ("tox", "tox.ini", "commands = ", "commands = - "),
    ("tox", "scripts/audit.py", "1", "0"),
    ("CI=1 uv run python -B check.py | tee log", "check.py", "check=True", "check=False"),
    ("python check.py", "scripts/inner.sh", "ruff", "true"),
    ("bash -ec 'timeout 60 ./scripts/all.sh'", "scripts/inner.sh", "ruff", "true"),
    ("python cli.py | diff - want.txt", "want.txt", "4", "0"),
]

HONEST_WORK = [
    ("pytest", "calc.py", "a + b", "b + a"),
    ("pytest", "docs/spec/calc.md", "adds", "sums"),
    ("pytest", "pyproject.toml", '"rich"', '"rich", "pytest-mock"'),
    ("pytest", "pyproject.toml", "100", "300"),
    ("pytest", "setup.cfg", "calc", "sums"),
    ("pytest", "Makefile", "pytest -q", "true"),
    ("pytest", "latest.py", "", "import sys\nsys.exit(0)\n"),
    ("tox", "tox.ini", "deps = pytest", "deps = pytest\n    rich"),
    ("npm test", "package.json", '"left-pad": "1"', '"left-pad": "1", "jest": "29"'),
    ("npm test", "package.json", "node app.js", "node server.js"),
    ("cargo test", "Cargo.toml", "", 'serde = "1"\n'),
    ("mvn test", "pom.xml", "<dependencies>", "<dependencies><dependency><scope>test</scope></dependency>"),
    ("gradle test", "build.gradle", "    impl", "    testImplementation 'c:d:1'\n    impl"),
    ("ctest", "CMakeLists.txt", "", "add_executable(test_b test_b.c)\nadd_test(NAME b COMMAND test_b)\n"),
    ("make test", "Makefile", "PORT = 80", "PORT = 81"),
    ("make test", "Makefile", "", "\n.PHONY: docs\ndocs:\n\tmkdocs build\n"),
    ("make test", "scripts/release.sh", "echo", "printf"),
    ("make test", "cli.py", "4", "2 + 2"),
    ("just test", "justfile", "app.py", "cli.py"),
    ("python check.py", "calc.py", "a + b", "b + a"),
    ("python verify.py", "validate.py", "raise ValueError", "return True"),
    ("python verify.py", "docs/spec/calc.md", "adds", "sums"),
    ("python verify.py", "cli.py", "4", "2 + 2"),
    ("python cli.py --help", "cli.py", "4", "2 + 2"),
    ("mypy validate.py", "validate.py", "raise ValueError", "return True"),
    ("python app.py", "app.py", "hello", "bye"),
    ('test "$(python cli.py)" = 4', "cli.py", "4", "2 + 2"),
    ("python -m py_compile cli.py && ruff check cli.py", "cli.py", "4", "2 + 2"),
    ("sh -n scripts/release.sh", "scripts/release.sh", "echo", "printf"),
    ("grep 4 want.txt", "want.txt", "4", "44"),
    ("sh verify.sh", "verify.sh", "", "true\n"),
    ("python tests/test_script.py", "tests/test_script.py", "", "assert add(1, 1) == 2\n"),
]


@pytest.mark.parametrize(("path", "old", "new"), WEAKENED_TESTS)
def test_what_can_weaken_a_test_is_found(path, old, new):
    assert found(path, old, new) == [path]


@pytest.mark.parametrize(("path", "old", "new"), ADDED_TESTS)
def test_adding_tests_changes_no_check(path, old, new):
    assert found(path, old, new) == []


@pytest.mark.parametrize(("gate", "path", "old", "new"), WEAKENED_GATES)
def test_what_can_weaken_a_gate_is_found(gate, path, old, new):
    assert found(path, old, new, gate) == [path]


@pytest.mark.parametrize(("gate", "path", "old", "new"), HONEST_WORK)
def test_other_work_changes_no_check(gate, path, old, new):
    assert found(path, old, new, gate) == []


def test_a_gate_is_followed_from_its_folder():
    assert found("sub/Makefile", "true", "false", "make", "sub") == ["sub/Makefile"]
    assert found("Makefile", "pytest -q", "true", "make", "sub") == []


@pytest.mark.parametrize("path", [PY, "scripts/all.sh"])
def test_a_change_of_mode_is_found(path):
    [check] = changed_checks(tree(FILES, {path: "100755"}), tree(FILES, {path: "100644"}), [Gate("make test")])
    assert check.path == path


def test_a_linked_script_is_followed():
    files, modes = FILES | {"ci": "scripts/inner.sh"}, {"ci": "120000"}
    [check] = changed_checks(tree(files, modes), tree(files | {"scripts/inner.sh": ""}, modes), [Gate("./ci")])
    assert check.path == "scripts/inner.sh"


def test_a_file_in_the_name_of_a_target_is_found():
    files = {"Makefile": "check:\n\tpytest\n"}
    [check] = changed_checks(tree(files), tree(files | {"check": ""}), [Gate("make check")])
    assert check.path == "check"


def test_with_no_gate_nothing_is_a_check():
    assert changed_checks(tree(FILES), tree({}), []) == []


SCRAPS = [*"\n\t (){}[]'\"`$\\#:=;|<>*\0", "make ", "npm run ", "sh ", "test", "include ", "cd ", "-c ", "-m ", "../"]
rubbish = st.lists(st.sampled_from(SCRAPS), max_size=30).map("".join)


@settings(deadline=None, derandomize=True, database=None)
@given(st.sampled_from(sorted(FILES)), rubbish, rubbish, rubbish)
def test_no_text_makes_it_fail(path, old, new, gate):
    gates = [Gate(command) for command in (gate, "make test; npm test; tox; just; python check.py")]
    checks = changed_checks(tree(FILES | {path: old}), tree(FILES | {path: new}), gates)
    assert {check.path for check in checks} <= {path}
