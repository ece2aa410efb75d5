"""The files that configure runners, linters and commit hooks, and the programs that gates are made of. This is data."""

import re
from dataclasses import dataclass

from inspan_worker.checks.languages import words


@dataclass(frozen=True)
class Configuration:
    """The patterns for settings see one each, as settings.py writes them: `tool.pytest.ini_options.addopts = -q`."""

    paths: str
    """A pattern for the end of a path, from the start of a name."""
    programs: str = ""
    """It counts only where a gate runs one of these. With none, it always does."""
    matters: str = ""
    """The settings that count. With none, all do."""
    free: str = "(?!)"
    """Those among them that do not."""
    may_gain: str = "(?!)"
    """Those that count only if they are lost, since they register tests."""
    has_commands: bool = False

    def covers(self, path: str) -> bool:
        return bool(re.search(rf"(^|/)({self.paths})$", path))


_JS = r"\.[cm]?[jt]s(on)?"
_RC = r"(\.\w+)?"
_INI = r"setup\.cfg|tox\.ini"
_PACKAGE = r"package\.json"
_PYPROJECT = r"pyproject\.toml"


def _python_linter(programs: str, own_files: str) -> list[Configuration]:
    names = programs.replace(" ", "|")
    shared = Configuration(f"{_PYPROJECT}|{_INI}", programs, matters=rf"^(tool[.:])?({names})\b")
    return [Configuration(own_files, programs), shared]


CONFIGURATIONS = (
    # Runners and their plug-ins.
    Configuration(r"conftest\.py|\.?pytest\.(ini|toml)|\.coveragerc|unittest\.cfg|nose2\.cfg"),
    Configuration(r"(site|user)customize(\.py|/__init__\.py)|[^/]+\.pth|[^/]+-info/entry_points\.txt"),
    Configuration(_PYPROJECT, matters=r"^tool\.(pytest|coverage)\b|pytest11"),
    Configuration(_INI, matters=r"^(tool:pytest|pytest|coverage:\w+)\.|pytest11"),
    Configuration(r"setup\.py", matters=r"pytest11|test_suite"),
    Configuration(rf"(jest|vitest|playwright|cypress|karma|ava|wdio)[\w.-]*\.(config|conf|setup|workspace)[\w.]*{_JS}"),
    Configuration(rf"\.(mocharc|nycrc|c8rc|taprc){_RC}|mocha\.opts|jasmine\.json|setupTests\.\w+|__mocks__/.*"),
    Configuration(rf"vite\.config{_JS}", "vitest"),
    Configuration(rf"babel\.config{_JS}|\.babelrc", "jest"),
    Configuration(_PACKAGE, matters=r"^(jest|mocha|ava|vitest|tap|c8|nyc|jasmine|config)\b"),
    Configuration(_PACKAGE, matters=r"^\w+\.(jest|mocha|ava|vitest|eslint|typescript) = (file|link|npm|git\S*):"),
    Configuration(_PACKAGE, matters=r"^workspaces\b", may_gain=""),
    Configuration(r"\.npmrc|\.yarnrc(\.yml)?", matters=r"(?i)script|node.?options|if-present|yarn.?path"),
    Configuration(r"bunfig\.toml|deno\.jsonc?", matters=r"^(test|preload|exclude)\b"),
    Configuration(r"\.cargo/config(\.toml)?|\.?(config/)?nextest\.toml"),
    Configuration(
        r"Cargo\.toml",
        matters=r"(^|\.)(test|doctest|harness|autotests|required-features|default-members) =|^test\."
        r"|^(workspace\.(members|exclude)|features\.default|profile\.test)\b|debug-assertions|overflow-checks",
        may_gain=r"^workspace\.members|^features\.default|^test\.(name|path) =",
    ),
    Configuration(r"go\.work", matters=r"\./", may_gain=""),
    Configuration(r"pom\.xml", matters=r"(?i)surefire|failsafe|jacoco|skip|test(Source|Failure)|maven\.test"),
    Configuration(r"pom\.xml", matters=r"modules\.module", may_gain=""),
    Configuration(r"\.mvn/.*|junit-platform\.properties|testng\.xml|META-INF/services/org\.(junit|testng)\..*"),
    Configuration(
        r"[\w-]+\.gradle(\.kts)?|build\.sbt",
        matters=r"(?i)test|check|jacoco|ignoreFailures|enabled|onlyIf|exclude",
        free=r"^(\S+ > )*dependencies\b|libraryDependencies",
    ),
    Configuration(r"[^/]+\.runsettings|xunit\.runner\.json|[^/]+\.xctestplan"),
    Configuration(
        r"[^/]+\.(cs|fs|vb)proj|Directory\.Build\.(props|targets)",
        matters=r"IsTestProject|VSTest|RunSettings|Compile\b.*Remove|DefaultItemExcludes|EnableDefaultCompile|Target\.",
    ),
    Configuration(r"[^/]+\.slnx?", matters=r"(?i)test.*proj", may_gain=""),
    Configuration(r"\.rspec|(spec|rails|test)_helper\.(rb|exs)|\.simplecov|cucumber\.ya?ml"),
    Configuration(r"(phpunit|codeception|behat)(\.dist)?\.(xml|yml)(\.dist)?|Pest\.php|setup_suite\.bash|\.proverc"),
    Configuration(r"mix\.exs", matters=r"test_\w+:|\btest: |aliases"),
    Configuration(r"Package\.swift", matters=r"testTarget", may_gain=r"^(?!.*(exclude|sources|path):)"),
    Configuration(
        r"CMakeLists\.txt|[^/]+\.cmake|meson\.build",
        matters=r"(?i)test|NDEBUG|\breturn ?\(",
        may_gain=r"(?i)^(add_(test|executable|subdirectory)|target_(link|include|sources)\w*|\w+_tests|test) ?\(",
    ),
    Configuration(r"CMakePresets\.json|\.bazelrc|dart_test\.yaml|\.busted"),
    # What runs commands, and is not followed target by target.
    Configuration(r"tox\.(ini|toml)", "tox", free=r"^[^=]*\bdeps =", has_commands=True),
    Configuration(
        rf"{_PYPROJECT}|setup\.cfg", "tox", r"^(tool\.tox|tox:|testenv)", r"^[^=]*\bdeps =", has_commands=True
    ),
    Configuration(_PYPROJECT, "hatch", r"^tool\.hatch\.envs", r"^[^=]*dependencies =", has_commands=True),
    Configuration(
        rf"{_PYPROJECT}|pixi\.toml", "poe pdm task pixi", r"^(tool\.\w+\.)?(tasks|scripts)", has_commands=True
    ),
    Configuration(r"noxfile\.py", "nox", has_commands=True),
    Configuration(r"tasks\.py", "invoke inv", has_commands=True),
    Configuration(r"Rakefile|[^/]+\.rake", "rake", has_commands=True),
    Configuration(r"[Tt]askfile(\.dist)?\.ya?ml", "task", has_commands=True),
    Configuration(r"\.?mise\.toml", "mise", r"^tasks\b", has_commands=True),
    Configuration(r"Makefile\.toml|turbo\.json|nx\.json|lerna\.json", "cargo turbo nx lerna", has_commands=True),
    Configuration(r"\.pre-commit-config\.ya?ml", "pre-commit prek", has_commands=True),
    # Linters and type checkers.
    *_python_linter("ruff", r"\.?ruff\.toml"),
    *_python_linter("mypy", r"\.?mypy\.ini"),
    *_python_linter("pyright basedpyright", r"pyrightconfig\.json"),
    *_python_linter("flake8 pycodestyle", r"\.flake8"),
    *_python_linter("pylint", r"\.?pylintrc(\.toml)?"),
    *_python_linter("black isort bandit ty", r"\.isort\.cfg|\.bandit|ty\.toml"),
    *_python_linter("lint-imports importlinter", r"\.importlinter"),
    Configuration(rf"\.eslintrc{_RC}|eslint\.config{_JS}|\.eslintignore|eslint-suppressions\.json", "eslint next"),
    Configuration(rf"\.prettierrc{_RC}|prettier\.config{_JS}|\.prettierignore", "prettier"),
    Configuration(_PACKAGE, "eslint prettier xo standard", r"^(eslintConfig|eslintIgnore|prettier|xo|standard)\b"),
    Configuration(rf"biome\.jsonc?|\.oxlintrc\.json|\.stylelint(rc|ignore){_RC}", "biome oxlint stylelint"),
    Configuration(r"[jt]sconfig[\w.-]*\.json", "tsc vue-tsc tsgo"),
    Configuration(r"\.golangci\.\w+|staticcheck\.conf", "golangci-lint staticcheck"),
    Configuration(r"\.?(clippy|rustfmt)\.toml", "clippy fmt rustfmt"),
    Configuration(r"Cargo\.toml", "clippy", r"^(workspace\.)?lints\b"),
    Configuration(r"\.rubocop(_todo)?\.yml|\.standard\.yml", "rubocop standardrb"),
    Configuration(r"(phpstan[\w-]*\.neon|psalm[\w-]*\.xml|\.?phpcs\.xml)(\.dist)?", "phpstan psalm phpcs"),
    Configuration(r"\.clang-(tidy|format)|\.shellcheckrc", "clang-tidy clang-format shellcheck"),
    Configuration(r"\.swiftlint\.yml|\.credo\.exs|detekt\.yml|checkstyle\.xml", "swiftlint credo detekt gradlew mvn"),
    Configuration(r"\.(yamllint|markdownlint)[\w.-]*|\.codespellrc", "yamllint markdownlint codespell"),
    # Commit hooks.
    Configuration(r"\.pre-commit-config\.ya?ml|\.husky/.*|\.?git-?hooks/.*|\.?lefthook[\w-]*\.\w+|\.overcommit\.yml"),
    Configuration(rf"\.(lintstaged|commitlint|husky)rc{_RC}|(lint-staged|commitlint)\.config{_JS}|\.gitlint"),
    Configuration(_PACKAGE, matters=r"^(husky|lint-staged|commitlint|simple-git-hooks)\b"),
)

FILE_WIDE_SWITCHES = {
    "cargo": re.compile(r"#!?\[cfg\((not\(test\)|any\(\))\)\]"),
    "clippy": re.compile(r"#!\[allow\((warnings|clippy::all)"),
    "mypy": re.compile(r"# mypy: (ignore-errors|disable-error-code)|\A# type: ignore"),
    "ruff": re.compile(r"# (ruff|flake8): noqa"),
    "flake8": re.compile(r"# flake8: noqa"),
    "pylint": re.compile(r"# pylint: (skip-file|disable=all)"),
    "eslint": re.compile(r"/\* eslint-disable\s"),
    "tsc": re.compile(r"@ts-nocheck"),
}
"""For each program, what in the code under test makes it pass over a whole file."""

PYTHON_RUNNER_MODULES = words(
    "pytest _pytest pluggy unittest doctest nose2 coverage tox nox mypy ruff flake8 pylint pyright black",
    "py_compile compileall",
)
"""`python -m` looks in the current folder first, so a local module of such a name runs in the runner's place."""

WRAPPERS = words(
    "if then else elif while until do ! { time exec env command nice nohup timeout xvfb-run xargs cross-env dotenv",
    "uv uvx poetry pipenv pdm hatch rye pixi run npx bunx bundle c8 nyc shell",
)
"""Words that stand before a command's real program."""

SHELLS = words("sh bash zsh dash ksh source .")
INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|deno|ruby|php|perl|lua|elixir|Rscript|pwsh|coverage")
TEST_RUNNERS = words("pytest py.test unittest jest vitest mocha ava tap bats rspec phpunit prove")
PACKAGE_MANAGERS = {
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
    "turbo": "package.json",
    "lerna": "package.json",
    "npm-run-all": "package.json",
    "run-s": "package.json",
    "run-p": "package.json",
    "concurrently": "package.json",
    "composer": "composer.json",
}
"""Each with the file that holds its scripts."""

READERS = words("grep egrep rg test [ [[ cat ls echo printf wc head tail tee touch rm cp mv mkdir git find")
"""Programs to which a file is only the thing that is looked at."""

LINTERS = words(
    "ruff mypy pyright flake8 pylint black isort py_compile compileall eslint prettier tsc shellcheck rubocop gofmt"
)
"""Programs that do not run the files that they are given."""

PASSERS = words("tee tail head cat")
"""A pipe into one of these does not judge the output."""

CONFIGURATION_OPTIONS = words(
    "-c -p -r --config --config-file --configuration --rcfile --require --import --project --settings", "--bootstrap"
)
CHECK_NAME = re.compile(
    r"(?i)(^|[._-])(run)?(check|test|verify|lint|ci|gate|validate|smoke|qa|gradlew|mvnw)s?([._-]|$)"
)
VERDICT = re.compile(r"\bassert|\b[Ee]xit\b|SystemExit|\b(abort|die|subprocess|child_process)\b|^(raise|throw)\b", re.M)
"""What shows that a script decides something, and is not merely run."""

CHECK_FOLDER = re.compile(r"\.?(checks?|ci)/")
TOOL_FOLDER = re.compile(r"(^|/)(scripts?|tools|hack|\.?ci)/[^/]+$")
HELPER_NAME = re.compile(r"(^|/)_?(checks|(check|gate|ci|verify)[_-]?(lib|utils?|helpers?|common))\.\w+$")
READS_OUTPUT = re.compile(r"capture_output|check_output|stdout|\bassert")
"""In a script that is no shell script, what shows that it judges the programs that it starts."""
