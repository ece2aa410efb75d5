"""Merging by rule, with real git."""

import random
from dataclasses import replace

import pytest

from harness import Repo
from inspan import InputError, Job
from inspan_core.git.commits import NO_PATH
from inspan_core.run.users_clone import UsersClone
from inspan_worker.merging.attributes import merge_attributes
from inspan_worker.workspace.workspace import Workspace

TEN = "".join(f"line {number}\n" for number in range(10))
TOP, BOTTOM = "top\n" + TEN, TEN + "bottom\n"


def each(paths, text):
    return dict.fromkeys(paths, text)


def test_each_side_is_kept_byte_for_byte(sides):
    files = {  # base, landed, work, merged
        "braces.c": ("//\n", "//\nint a() {\n}\n", "//\nint b() {\n}\n", "//\nint a() {\n}\nint b() {\n}\n"),
        "crlf": ("a\r\nz\r\n", "a\r\nb\r\nz\r\n", "a\r\nc\r\nz\r\n", "a\r\nb\r\nc\r\nz\r\n"),
        "crlf-open": ("0\r\na", "0\r\na\r\nb", "0\r\na\r\nc", "0\r\na\r\nb\r\nc"),
        "open-base": ("a", "a\nb", "a\nc\n", "a\nb\nc\n"),
        "open-sides": ("a\n", "a\nb", "a\nc", "a\nb\nc"),
        "was-empty": ("", "b\n", "c\n", "b\nc\n"),
        'd\udce9j\udce0/"vu"\n': ("a\n", "a\nb\udce9\n", "a\nc\udcff\x0c\n", "a\nb\udce9\nc\udcff\x0c\n"),
        "rules.rst": ("", "One\n=======\n", "Two\n=======\n", "One\n=======\nTwo\n=======\n"),
    }
    merge = sides.merge(*({path: texts[side] for path, texts in files.items()} for side in range(3)))
    assert {path: sides.text(merge, path) for path in files} == {path: texts[3] for path, texts in files.items()}
    assert (merge.conflicts, merge.by_rule) == ([], sorted(files))
    assert sides.cache.git("for-each-ref", "refs/inspan/merging") == ""


@pytest.mark.parametrize("rules", [{}, {"*": "union"}], ids=["additions", "union"])
def test_no_rule_drops_or_reorders_a_sides_lines(sides, rules):
    rng = random.Random(14)
    versions = [{}, {}, {}]
    for number in range(150):
        end = rng.choice(["\n", "\r\n"])
        base = [f"base {line}" for line in range(rng.randint(1, 5))]
        for files, side in zip(versions, ("", "landed", "work"), strict=True):
            lines = list(base)
            for block in range(rng.randint(1, 2) if side else 0):
                place = rng.randint(0, len(lines))
                lines[place:place] = [f"{side} {block}", *rng.choices(["}", "", "=======", "end"], k=rng.randint(0, 2))]
            files[f"file{number}"] = end.join(lines) + rng.choice([end, end, ""])
    merge = sides.merge(*versions, merge=rules)
    assert len(merge.by_rule) > 40
    for path in merge.by_rule:
        merged = sides.text(merge, path).splitlines()
        for files in versions[1:]:
            rest = iter(merged)
            assert all(line in rest for line in files[path].splitlines()), path


def test_additions_need_a_gate_and_a_conflict_shows_its_base(sides):
    commits = sides.make({"list": "a\n", "x": "1\n"}, {"list": "a\nb\n", "x": "2\n"}, {"list": "a\nc\n", "x": "3\n"})
    assert sides.merger().merge(*commits, is_gated=False).conflicts == ["list", "x"]
    merge = sides.merger().merge(*commits, is_gated=True)
    assert (merge.conflicts, merge.by_rule) == (["x"], ["list"])
    assert sides.text(merge, "x") == "<<<<<<< landed\n2\n||||||| base\n1\n=======\n3\n>>>>>>> this work\n"


def test_attributes_come_first_and_then_the_jobs_rules(sides):
    attributes = {
        ".gitattributes": "*.union merge=union\n*.ours merge=ours\n*.bin binary\n",
        "sub/.gitattributes": "*.union -merge\n",
    }
    paths = ["a.union", "sub/a.union", "a.ours", "a.bin", "db/a.union", "db/schema", "db/NEWS"]
    rules = {"db/NEWS": "union", "db/**": "agent"}
    merge = sides.merge(attributes | each(paths, "a\n"), each(paths, "a\nb\n"), each(paths, "a\nc\n"), merge=rules)
    assert merge.by_rule == ["a.union", "db/NEWS", "db/a.union"]
    assert merge.conflicts == ["a.bin", "a.ours", "db/schema", "sub/a.union"]


def test_an_attribute_that_has_landed_meanwhile_holds(sides):
    landed = {".gitattributes": "NEWS merge=union\n", "NEWS": "b\n"}
    merge = sides.merge({"NEWS": "a\n"}, landed, {"NEWS": "c\n"}, is_gated=False)
    assert sides.text(merge, "NEWS") == "b\nc\n"


def test_a_file_that_is_not_to_be_merged_is_in_conflict_wherever_the_edits_are(sides):
    paths = ["deep/a.svg", "plain"]
    base = {"deep/.gitattributes": "*.svg -merge"} | each(paths, TEN)
    merge = sides.merge(base, each(paths, TOP), each(paths, BOTTOM))
    assert (merge.conflicts, merge.by_rule, list(merge.stages["deep/a.svg"])) == (["deep/a.svg"], [], [1, 2, 3])
    assert sides.text(merge, "deep/a.svg").startswith(f"<<<<<<< landed\n{TOP}||||||| base\n")


def test_the_users_own_attributes_rank_as_in_git():
    clone = UsersClone(attributes="* merge=union\n")
    files = {".gitattributes": b"b -merge\nc -merge\n"}
    found = merge_attributes(files, replace(clone, local_attributes="c merge=text\n"), ["a", "b", "c"])
    assert found == {"a": "union", "b": "unset"}


def test_files_that_both_add_are_joined_only_by_union(sides):
    paths = ["new.py", "NEWS"]
    merge = sides.merge({"x": ""}, each(paths, "a = 1\n"), each(paths, "b = 2\n"), merge={"NEWS": "union"})
    assert (merge.conflicts, sides.text(merge, "NEWS")) == (["new.py"], "a = 1\nb = 2\n")


def test_a_mode_and_a_new_name_are_kept(sides):
    merge = sides.merge({"old": TEN}, "echo a >> old; chmod +x old", "echo b >> old; mv old new")
    assert (merge.conflicts, sides.text(merge, "new")) == ([], f"{TEN}a\nb\n")
    assert sides.cache.git("ls-tree", merge.tree, "new").startswith("100755")


def test_no_rule_hides_a_conflict_of_another_kind(sides):
    base = {"gone": "a\n", "picture": "\0a", "moved": TEN, "NEWS": "a\n"}
    landed = r"rm gone; printf '\0b' > picture; ln -s b link; echo b > mode; chmod +x mode; echo b >> moved; mv moved b"
    work = r"echo c >> gone; printf '\0c' > picture; ln -s c link; echo c > mode; echo c >> moved; mv moved c"
    merge = sides.merge(base, landed, work, merge={"*": "union"})
    assert (merge.conflicts, merge.by_rule) == (["b", "c", "gone", "link", "mode", "moved", "picture"], [])
    assert [sides.text(merge, path) for path in ("gone", "link", "picture")] == ["a\nc\n", "c", "\0c"]
    assert "<<<<<<< landed\nb\n" in sides.text(merge, "c")


def test_a_conflict_without_a_file_outlasts_the_rules(sides):
    base = {"d/a": TOP, "d/b": "b\n", "NEWS": "a\n"}
    merge = sides.merge(base, "mkdir x y; mv d/a x; mv d/b y; echo b >> NEWS", "echo n > d/new; echo c >> NEWS")
    assert (merge.conflicts, merge.by_rule) == ([NO_PATH], ["NEWS"])


@pytest.mark.parametrize(("work", "commands"), [(BOTTOM, 1), ("other\n" + TEN, 3)], ids=["clean", "by rule"])
def test_a_merge_takes_few_git_commands_and_always_gives_one_tree(sides, tmp_path, work, commands):
    commits = sides.make({"a": TEN, ".gitattributes": "*.png binary\n"}, {"a": TOP}, {"a": work})
    first = sides.merger().merge(*commits, is_gated=True)
    sides.cache.git = sides.cache.git.using(GIT_TRACE=tmp_path / "trace")
    assert sides.merger().merge(*commits, is_gated=True) == first
    started = [line for line in (tmp_path / "trace").read_text().splitlines() if "built-in: git" in line]
    assert len([line for line in started if "unpack-objects" not in line]) == commands


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ("{a: unoin}", "'unoin' is not a merge rule. Did you mean 'union'?"),
        ("{a: ours}", "'ours' is not a merge rule. Write `union`, `agent` or `{run: COMMAND}`"),
        ("{a: {cmd: x}}", "a merge rule has no field 'cmd'"),
        ("{a: {run: ''}}", "`run` must be the command that makes the file again"),
        ("{../a: union}", "'../a' must be a path inside the repository"),
        ("{web/yarn.lock: union}", "web/yarn.lock is a lock file"),
        ("[union]", "it must give a rule for each glob"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line(tmp_path, rules, problem):
    (tmp_path / "job.yaml").write_text(f"goal: x\nmerge: {rules}\n")
    with pytest.raises(InputError, match=r"job\.yaml:2: ") as refused:
        Job.load(tmp_path / "job.yaml")
    assert problem in str(refused.value)


def test_rules_are_stored_in_their_order():
    job = Job(goal="x", merge={"./z": " Union", "uv.lock": {"run": "uv lock"}, "db/": "agent"})
    stored = Job.from_stored(job.to_stored()).model_dump(mode="json")["merge"]
    assert list(stored.items()) == [("z", "union"), ("uv.lock", {"run": "uv lock"}), ("db", "agent")]


def test_git_shows_a_conflict_of_a_submodule_or_with_a_folder_as_unmerged(sides):
    def pinning(digit):
        return f"mkdir -p sub; git update-index --add --cacheinfo 160000,{digit * 40},sub"

    landed, work = sides.make(pinning("1"), f"{pinning('2')}; mkdir x; echo a > x/a", f"{pinning('3')}; echo b > x")
    merger = sides.merger()
    merge = merger.merge(landed, work, is_gated=True)
    assert merge.conflicts == ["sub", f"x~{work}"]
    with Workspace.borrowed(sides.cache, "agent", merger.branch, merger.settings) as workspace:
        workspace.reset(merge.tree, landed)
        workspace.agents_git.show_unmerged(merge.stages)
        assert Repo(workspace.path).git("status", "--short").splitlines() == ["UU sub", f"UA x~{work}"]
        Repo(workspace.path).git("add", "x")
        assert workspace.contents().tree == merge.tree
