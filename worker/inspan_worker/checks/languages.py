"""What tests look like, in the common languages. This file is data.

Patterns for code see one line, without its comments and with `""` for each string.
"""

import posixpath
import re

_SUFFIXES = {
    "python": "py pyi",
    "javascript": "js mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "jsx tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt kts",
    "scala": "scala",
    "groovy": "groovy",
    "csharp": "cs",
    "fsharp": "fs",
    "ruby": "rb rake",
    "php": "php",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp",
    "objective-c": "m mm",
    "swift": "swift",
    "elixir": "ex exs",
    "erlang": "erl",
    "haskell": "hs",
    "clojure": "clj cljs",
    "dart": "dart",
    "lua": "lua",
    "perl": "pl pm t",
    "splus": "r",
    "julia": "jl",
    "zig": "zig",
    "powershell": "ps1",
    "bash": "sh bash zsh bats",
}
LEXERS = {f".{suffix}": lexer for lexer, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
SHEBANGS = {"python": "python", "node": "javascript", "ruby": "ruby", "perl": "perl", "sh": "bash", "bats": "bash"}


def language_of(path: str, text: str = "") -> str | None:
    """Return the name of a source file's lexer in Pygments."""
    if language := LEXERS.get(posixpath.splitext(path)[1].lower()):
        return language
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    return next((language for program, language in SHEBANGS.items() if program in shebang), None)


def words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


# Paths.

TEST_DATA = _any(
    r"(^|/)(?i:_*(unit|integration|e2e|functional|acceptance|smoke)?[-_]?tests?_*|e2e|cypress)/",
    r"(^|/)[\w.]+([a-z0-9.]Tests?|[-_]tests?)/",
    r"(^|/)(?i:_*(test[-_]?(data|cases|files|suite|utils?|helpers?|support|fixtures)|fixtures?|goldens?)_*)/",
    r"(^|/)(__snapshots__|__image_snapshots__|snapshots|cassettes|expected|baselines?)/(?!.*\.(py|go|rs|[jt]s)$)",
    r"\.(golden|snap|snapshot|ambr|expected|feature|robot|phpt|bats|t)$",
    r"(^|[/._-])(expected|golden|approved|verified)([._-][^/]*)?\.(txt|json|out|csv|ya?ml|xml|html|png)$",
)
"""Whatever matches belongs to the tests, be it code or data."""

TEST_CODE = _any(
    r"(^|/)(specs?|step_definitions)/",
    r"(^|/)((run|self|unit)[-_]?)?tests?([._-][^/]*)?$",
    r"[._-](tests?|spec|unittest|cy|e2e|SUITE)\.\w+$",
    r"[a-z0-9](Tests?|TestCase|IT)\.\w+$",
    r"(^|/)Test[A-Z]\w*\.\w+$",
    r"Spec\.(scala|kt|groovy|hs|swift)$",
)
"""Source files that match are tests."""

PROSE = _any(r"(^|/)(README|CONTRIBUTING|AGENTS|CLAUDE)(\.\w+)?$", r"(^|/)\.gitkeep$", r"(^|/)requirements[\w-]*\.txt$")
SNAPSHOTS = _any(r"\.[cm]?[jt]sx?\.snap$", r"\.ambr$")
"""Files that hold the snapshots of many tests."""

# The shape of code.

SNAPSHOT_START = _any(r"^(?=exports\[|# name: )")
DIRECTIVE = _any(
    r"go:build|\+build|\b[Oo]utput:",
    r"@(jest-environment|vitest-environment|ts-nocheck|ts-expect-error|requires|group|test|dataProvider|depends)\b",
    r"\bbats (file|test)_tags|\bcoding[:=]",
)
"""Comments that a runner obeys."""

MARK = _any(r"^@(?!test\b|\w+ *=|\w+\.\w+ *=)", r"^#\[", r"^\[[A-Z][\w.]*(\(.*|, .*|\])$", r"^/\*.*@")
"""A decorator, attribute or annotation, which belongs to what follows it."""

CONTINUATION = _any(r"^[)\]}]", r"^(end|fi|done|esac|else|elif|elsif|except|finally|catch|rescue|ensure)\b(?! *=)")

IMPORT = _any(
    r"^(import|using|require|require_relative|require_once|alias|load)\b(?! *[=.])(?! \(?var )",
    r"^(from [\w.]+ import|(pub )?use |extern crate |@testable import |# ?include\b)",
    r"^(const|let|var) [\w{}:, $]+= require\(\"\"\)[\w.]*;?$",
)
IMPORT_WORDS = words(
    "import from as using use pub static type const let var require require_relative require_once alias load extern",
    "crate include testable self",
)

_MODIFIERS = (
    r"(?:(?:pub(?:\(\w+\))?|public|private|protected|internal|static|final|async|export|default|override|abstract"
    r"|open|data|suspend|unsafe|local|@\w+) )*"
)
DEFINITIONS = (
    re.compile(r"^(?:func \(.*?\) |impl\b|fun `)(?P<name>)"),  # these cannot take the place of another
    re.compile(
        rf"^{_MODIFIERS}(?:def|defp|defmodule|func|fn|function\*?|fun|sub|class|struct|enum|interface|trait|type|mod"
        r"|module|object|namespace|macro_rules!) (?:self\.)?(?P<name>\w+)"
    ),
    re.compile(r"^(?P<name>[\w-]+) ?\(\) ?\{"),
    re.compile(
        r"^(?!(?:return|if|else|new|await|throw|with|assert|del|for|while|raise|defer|go|try|not|yield|exit)\b)"
        r"(?:[\w<>\[\],.*&:?@]+ )+\*?(?P<name>\w+) ?\([^=\"]*\)(?: ?[\w, ]*)?(?:$| ?\{| =>)"
    ),
)
VARIABLE = re.compile(r"^(?P<names>[\w$@ ,{}()<>*&]+?)(?:: [^=]+)? ?:?=(?![=>~])")

TEST = _any(
    rf"^{_MODIFIERS}(def|func|fn|function|fun|sub|void) (\(.*?\) )?(?i:test)",
    r"^(await )?(Deno\.|t\.)?(it|test|specify|scenario|property|testWidgets)(\.\w+)*[ (]+(\"\"|do\b|\{|\[|$)",
    r"^(@test |t\.Run\(|TEST(_[A-Z]+)?\(|SCENARIO\(|SECTION\(|BOOST_\w+_CASE\(|It\(|test\w* ?\(\) ?\{)",
    r"^\w*test\w*! ?[({]",
)
TEST_MARK = _any(r"^(@\w*Test|#\[(\w+::)?\w*test|\[(Fact|Theory|Test))")
GROUP = _any(
    r"^(RSpec\.|test\.)?(describe|context|suite|feature|group|Describe|Context|shared_examples)(\.\w+)*[ (]",
)
ASSERTION = _any(
    r"^(await |try )?(self\.|t\.|\$this->|self::|static::|Assertions\.|chai\.)?_?(?i:assert|expect|refute|require\.)",
    r"^(t\.(Error|Fatal|Fail|is|ok|true|false|equal|deepEqual|throws)|XCT(Assert|Fail)|#expect|#require|CHECK|REQUIRE)",
    r"^(BOOST_(CHECK|REQUIRE|TEST)|TEST_ASSERT|ck_assert|RUN_TEST|run_test|test_?\w+(\(.*\))?;?$|self\.fail|fail\b)",
    r"^with (pytest\.(raises|warns)|self\.assert)",
    r"^[^=]*(\.should\b|\.Should\(|\.must_|\bshould(Be|Equal)\b)",
    r"^(! )?(\[\[? |test |grep |diff |cmp )|\| grep |\|\| (\{.*)?(exit [1-9]|fail|die)",
)
PRINTING = _any(r"^(print|printf|puts|echo|console\.log|t\.Logf?|fmt\.Print\w*|println!)[ (]")
CONTROL = _any(r"^(if|for|with|unless)\b")
ENVIRONMENT = _any(r"^export \w+=|^[A-Z_]+=")
"""A shell's variable that programs may read."""

TABLE = _any(
    r"parametrize|\.each\b|\[\]struct|\]struct|@\w+Source\(|(?i:\b\w*(cases|tests|examples|scenarios)\b[^(]*=)"
)
"""What opens a list of test cases."""

ROW = _any(r'^([(\[{\d-]|""|(pytest\.)?param\(|[A-Z]\w*[({])')
ROW_MARK = _any(r"^(\[(InlineData|TestCase|DataRow)\(|#\[(case|test_case)\b|@example\()")

# What switches tests off.

SKIP = _any(
    r"(?i:skip|xfail|ignore|disable|pending|exclu|expected_?fail|known_?fail|should_panic|\bassum|\btodo\b|\bomit\b)",
    r"\b(return|break|continue|next|goto|recover|trap|globals|locals|setattr|delattr|exec|eval)\b",
    r"(?i:patch|mock|stub|spyOn)",
)
"""Harmless within a new test, but not among the statements of one that was there, nor beside it."""

HOOK = _any(
    r"(?i:\b(set_?up|tear_?down)\w*|\bautouse\b)",
    r"\b([Bb]efore|[Aa]fter|[Aa]round)(Each|All|Class|Method|Test)?\b|\b(Test|Class)(Initialize|Cleanup)\b",
    r"\b(pytestmark|__test__|__unittest_\w+|__getattr\w*|__init_subclass__|failureException|pytest_\w+|Dispose)\b",
    r"\bdef (run|runTest|__call__|__init__|assert\w+)\(self\b|\bfunction (run|runTest|assert\w+)\(.*: void",
)
"""What a runner applies to all the tests around it."""

EXIT = _any(
    r"\b(sys|os|process|pytest|System|Environment|Kernel|Process|Deno|syscall)(\.|::)_?([Ee]xit|halt|reallyExit)\b"
    r"(?!!?\( ?([1-9]|\"\"))",
    r"(^|[;&|{(:] ?|\b(then|do|else) )(exit|_exit|_Exit|quick_exit|exitProcess|quit)\b(?!!?[ (]+[1-9]| ?[=:.,])",
    r"\._?exit\(0?\)",
    r"\braise SystemExit(?!\(([1-9]|\"\"))|\bprocess\.exitCode ?= ?0|\b(atexit|at_exit)\b|\bimport .*\b_?exit\b",
)
"""What can end a runner with success."""

MAIN_GUARD = _any(r"^if __name__ == .__main__.:", r"^if \(require\.main === module\)", r"\b(int|void|fn|func) main\(")
TAKEOVER = _any(
    r"\b(it|test|describe|context|suite)(\.\w+)?\.only\b|\bonly: ?true|\bfocus: ?true|[ ,]:focus\b",
    r"^(fit|fdescribe|fcontext|FIt|FDescribe|FContext)[ (]+\"\"|bats:focus",
    r"^func (TestMain|init)\(|^def load_tests\b|^pytest_plugins\b|\[assembly:|\[ModuleInitializer",
    r"^(RSpec|ExUnit)\.configure\b|^(module|class) (Minitest|RSpec)\b|\bGTEST_FLAG",
    r"\b(TestCase|assert|Assert|expect)\.\w+ ?=(?!=)|\bsetattr\((unittest\.)?TestCase",
)
"""What reaches other tests, from wherever it stands."""

GLOBAL_CHANGE = _any(
    r"^(?!(module|exports|process|sys|global|globalThis|window)\.)\w+(\.\w+)+ ?=(?!=| ?([Tt]rue|[Ff]alse|\d|\"\"))",
    r"^(setattr\(|sys\.modules\b|(mock\.)?patch\b.*\.start\()",
)
"""At the top of a file it runs when the tests are collected, and so before all of them."""

# Tests within the code under test.

MAY_HOLD_TESTS = _any(
    r"#\[(cfg\(.*test|(\w+::)?test\b)|import\.meta\.vitest|^test \"|\bTestCase\):|^def test_|@Test\b|\[(Fact|Test)\]",
    r"^(describe|it|test)\(['\"`]|^TEST(_[A-Z]+)?\(",
)
"""Looked for in a whole file, which spares most of them the lexer."""

EMBEDDED_TEST = _any(
    r"^#\[(cfg\((all\()?test\b|(\w+::)?test\b)|^if \(import\.meta\.vitest|^test \"\"|^class .*\bTestCase\):",
    r"^@Test\b|^\[(Fact|Test)\]|^(describe|it|test)\(\"\"|^TEST(_[A-Z]+)?\(|^def test_\w+\((?!self)",
)
DOCTEST = re.compile(r"^[ \t]*(?:>>>|iex>) .*(?:\n(?![ \t]*(?:$|\"\"\"|'''|```|>>> |iex> )).*)*", re.MULTILINE)
RUST_DOCTEST = re.compile(r"^[ \t]*//[/!] ?```(?P<kind>.*)\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] ?```", re.MULTILINE)
