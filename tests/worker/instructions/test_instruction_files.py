"""Which files an agent is given, and in what words. No agent runs here."""

import os

import pytest

from harness import Repo
from inspan_worker.instructions import search
from inspan_worker.instructions.gathering import Gathering
from inspan_worker.instructions.markdown import imports_in, split_front_matter, without_comments
from inspan_worker.instructions.project import Machine, Project
from inspan_worker.instructions.wording import instructions_text


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/diary.md").write_text("A diary.")
    return tmp_path / "private/diary.md"


def given(folder, users_files=(), **machine):
    project = Project.around(folder, Machine(**machine))
    home = next(above for above in folder.parents if above.name.startswith("test_"))
    return instructions_text(project, Gathering(project, users_files, home))


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("@a.md and @../b.md\n- @~/c.md\n\n> @/d.md", ["a.md", "../b.md", "~/c.md", "/d.md"]),
        ("# See @pkg/__init__.py", ["pkg/__init__.py"]),
        ("@a.md#usage @my\\ notes.md", ["a.md", "my notes.md"]),
        ("Write to team@a.md or \\@b.md", []),
        ("`@a.md` and `` @b.md ` ``", []),
        ("```\n@a.md\n```\n~~~py\n@b.md\n~~~\n\n    @c.md", []),
        ("- item\n  ```\n  @a.md\n  ```\n  @b.md", ["b.md"]),
        ("Text <!-- @a.md --> more", []),
    ],
)
def test_what_is_an_import(text, paths):
    assert imports_in(text) == paths


@pytest.mark.parametrize(
    ("text", "fields", "body"),
    [
        ("---\npaths:\n  - 'src/**'\n---\nBody", {"paths": ["src/**"]}, "Body"),
        ("---\npaths:\n  - **/*.py\n---\nBody", {"paths": ["**/*.py"]}, "Body"),
        ("---\napplyTo: **/*.py\nabout: Use it: always\n---\n", {"applyTo": "**/*.py", "about": "Use it: always"}, ""),
        ("---\nA rule between lines.\n---\nBody", {}, "---\nA rule between lines.\n---\nBody"),
        ("---\nnever: closed", {}, "---\nnever: closed"),
    ],
)
def test_front_matter(text, fields, body):
    assert split_front_matter(text) == (fields, body)


def test_comments_are_dropped_but_not_from_code():
    text = "<!-- for\npeople --> One\n\n```\n<!-- kept -->\n```"
    assert without_comments(text) == " One\n\n```\n<!-- kept -->\n```"


def test_imports_are_relative_to_their_file_and_may_be_cyclic_missing_or_binary(repo):
    repo.write(
        {
            "CLAUDE.md": "First. See @docs/a.md, @missing.md, @docs and **@logo.png**.",
            "docs/a.md": "Second. @deep/b.md",
            "docs/deep/b.md": "Third. @../a.md @../../CLAUDE.md",
            "deep/b.md": "Wrong.",
            "logo.png": "Wrong.\0",
        }
    )
    text = given(repo.path)
    assert [text.count(word) for word in ("First.", "Second.", "Third.", "Wrong.")] == [1, 1, 1, 0]


def test_one_text_under_several_names_is_given_once(repo):
    repo.write({"AGENTS.md": "One.\nTwo.", ".claude/CLAUDE.md": "@../AGENTS.md"})
    repo.write({".claude/rules/copy.md": "\ufeff---\r\npaths: src/**\r\n---\r\nOne.\r\nTwo.\r\n"})
    (repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    text = given(repo.path)
    assert text.count("One.") == 1
    assert "copy.md" not in text


def test_a_rule_says_which_files_it_is_for(repo):
    repo.write(
        {
            ".claude/rules/deep/api.md": "---\npaths: ['api/**', '*.proto']\n---\nVersion it. @../../../more.md",
            "more.md": "And document it.",
            ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.py'\n---\nType it.",
            ".github/instructions/all.instructions.md": "---\napplyTo: '**'\n---\nBe kind.",
            ".github/instructions/README.md": "Wrong.",
        }
    )
    text = given(repo.path)
    assert "api.md, only for files that match api/**, *.proto:\n\nVersion it." in text
    assert "more.md, only for files that match api/**, *.proto:\n\nAnd document it." in text
    assert "only for files that match **/*.py:\n\nType it." in text
    assert "all.instructions.md:\n\nBe kind." in text
    assert "Wrong." not in text


def test_nested_files_are_for_their_folder_and_ignored_ones_are_not_the_repositorys(repo):
    repo.write({"a/AGENTS.md": "Use tabs.", "b/c/.claude/CLAUDE.md": "Use tabs.", "build/lib/AGENTS.md": "Wrong."})
    text = given(repo.path)
    assert "a/AGENTS.md, only for files in a/:\n\nUse tabs." in text
    assert "b/c/.claude/CLAUDE.md: for files in b/c/; it says the same as a/AGENTS.md" in text
    assert "build" not in text


@pytest.mark.parametrize("name", [".github/AGENTS.md", ".github/workflows/CLAUDE.md", "a/.claude/rules/b/AGENTS.md"])
def test_a_nested_file_is_found_in_any_folder(repo, name):
    repo.write({name: "Nested.", ".gitignore": "CLAUDE.md\n"})
    assert given(repo.path).count("Nested.") == 1


def test_from_a_subfolder_files_come_from_the_root_down_and_those_beside_it_are_named(repo):
    repo.write({"CLAUDE.md": "Top.", "a/CLAUDE.md": "Middle.", "a/b/AGENTS.md": "Own.", "z/AGENTS.md": "Beside."})
    text = given(repo.path / "a/b")
    assert text.index("the repository's root") < text.index("Top.") < text.index("Middle.") < text.index("Own.")
    assert "z/AGENTS.md: for files in z/" in text
    assert "Beside." not in text


def test_a_repository_around_all_workspaces_is_not_the_agents(repo):
    repo.write({"CLAUDE.md": "Dotfiles.", "inspan/work/file": ""})
    assert given(repo.path / "inspan/work", ceiling=repo.path / "inspan") == ""


def test_nothing_outside_the_repository_is_read(repo, secret):
    repo.write({"CLAUDE.md": f"@../private/diary.md @{secret} @~/private/diary.md @link.md @out/diary.md"})
    repo.write({".claude/rules/a.md": "Fine.", "sub/file": ""})
    for name in ("link.md", "AGENTS.md", "sub/CLAUDE.md", ".claude/rules/b.md"):
        (repo.path / name).symlink_to(secret)
    for name in ("out", ".claude/rules/shared"):
        (repo.path / name).symlink_to(secret.parent)
    text = given(repo.path)
    assert "Fine." in text
    assert "A diary." not in text


def test_pipes_loops_and_odd_names_do_no_harm(repo):
    repo.write({".claude/rules/a.md": "Fine.", "CLAUDE.md": f"@{'x' * 5000} @."})
    os.mkfifo(repo.path / "AGENTS.md")
    (repo.path / "GEMINI.md").symlink_to("GEMINI.md")
    (repo.path / ".claude/rules/again").symlink_to(".")
    assert given(repo.path).count("Fine.") == 1


def test_the_search_runs_nothing_from_the_workspaces_git_config(repo, tmp_path):
    repo.commit({"a/AGENTS.md": "Nested."})
    repo.git("config", "core.fsmonitor", f"touch {tmp_path}/ran")
    assert "Nested." in given(repo.path)
    assert not (tmp_path / "ran").exists()


def test_a_search_that_takes_too_long_is_left_to_the_agent(repo, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_TIMEOUT_S", 0.1)
    (repo.path / "a").mkdir()
    repo.write({"CLAUDE.md": "Top."})
    os.mkfifo(repo.path / "a/.gitignore")
    text = given(repo.path)
    assert "Top." in text
    assert "Not every instruction file is named" in text


def test_a_long_import_is_cut_and_crowds_out_no_rule(repo):
    repo.write(
        {"CLAUDE.md": "@a.md @b.md", "a.md": "é" * 200_000, "b.md": "b" * 200_000, ".claude/rules/r.md": "Rule."}
    )
    text = given(repo.path)
    assert len(text.encode()) < 101_000
    assert "Rule." in text
    assert "é\n[The file goes on" in text
    assert "- b.md: for all of your work" in text


def test_a_large_monorepo_gives_a_bounded_prompt_that_says_what_is_missing(repo):
    repo.write({f"packages/p{number:04}/AGENTS.md": f"Rule {number}. " * 50 for number in range(1000)})
    text = given(repo.path)
    assert len(text) < 42_000
    assert "Rule 0." in text
    assert "- packages/p0100/AGENTS.md: for files in packages/p0100/" in text
    assert "Not every instruction file is named" in text


def test_the_users_own_files_come_first_and_may_import_from_anywhere(repo, secret, tmp_path):
    repo.write({"CLAUDE.md": "Ours."})
    (tmp_path / "own.md").write_text("Mine. @~/private/diary.md")
    text = given(repo.path, [tmp_path / "own.md"])
    assert text.index("Mine.") < text.index("A diary.") < text.index("Ours.")


def test_untracked_files_of_the_checkout_are_the_users_and_tracked_ones_are_not(repo, secret, tmp_path):
    repo.commit({".gitignore": "*.local.md\n", "docs/a.md": "Committed. @~/private/diary.md"})
    workspace = repo.clone(tmp_path / "workspace")
    repo.commit({"AGENTS.md": "On another branch. @~/private/diary.md"})
    (tmp_path / "notes.md").write_text("Notes.")
    repo.write({"CLAUDE.local.md": "Local. @docs/a.md @~/notes.md", ".claude/rules/mine.md": "Untracked."})
    repo.write({"docs/CLAUDE.local.md": "Nested."})
    text = given(workspace.path, checkout=repo.path)
    assert [text.count(word) for word in ("Local.", "Committed.", "Notes.", "Untracked.")] == [1, 1, 1, 1]
    assert "their own docs/CLAUDE.local.md, only for files in docs/:\n\nNested." in text
    assert [word for word in ("another branch", "A diary.") if word in text] == []


def test_a_repository_without_instructions_adds_nothing(tmp_path):
    assert given(Repo(tmp_path / "empty", {}).path) == ""
