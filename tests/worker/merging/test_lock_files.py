"""Files that a tool makes again."""

import sys
import tomllib
import zipfile

import pytest

from harness import executable
from inspan_core.job.merge_rules import MANIFESTS
from inspan_worker.merging.hunks import Hunk
from inspan_worker.merging.pins import starting_point
from inspan_worker.merging.rules import rule_for

TEN = "".join(f"line {number}\n" for number in range(10))
LIST = {"web/all.txt": {"run": "cat *.part > all.txt; touch litter; echo x >> a.part"}}
PARTS = (
    {"web/m.part": TEN, "web/all.txt": TEN},
    {"web/a.part": "a\n", "web/all.txt": f"a\n{TEN}"},
    {"web/z.part": "z\n", "web/all.txt": f"{TEN}stale\n"},
)


def test_the_jobs_command_runs_in_the_files_folder_and_only_the_file_is_taken(sides):
    merge = sides.merge(*PARTS, merge=LIST, is_gated=False)
    assert (merge.conflicts, merge.by_rule) == ([], ["web/all.txt"])
    assert (sides.text(merge, "web/all.txt"), sides.text(merge, "web/a.part")) == (f"a\n{TEN}z\n", "a\n")
    assert "litter" not in sides.cache.git("ls-tree", "-r", merge.tree)


def test_the_same_merge_does_not_run_the_tool_again(sides):
    commits = sides.make(*PARTS)
    merger = sides.merger(merge={"*.txt": {"run": "echo $$ > all.txt"}})
    assert merger.merge(*commits, is_gated=True) == merger.merge(*commits, is_gated=True)


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("echo no index; false", "failed:\nno index"),
        ("no-such-tool lock", "not found"),
        ("true", "did not write it"),
        ("ln -sf a.part all.txt", "did not write it"),
        ("echo $API_TOKEN > all.txt", "wrote a secret into it"),
    ],
)
def test_a_tool_that_fails_leaves_a_conflict(sides, command, why):
    merge = sides.merge(*PARTS, merge={"*.txt": {"run": command}}, env=["API_TOKEN"])
    assert merge.conflicts == ["web/all.txt"] and why in merge.not_remade["web/all.txt"]
    assert sides.text(merge, "web/all.txt").startswith("<<<<<<< landed\na\n")


def test_a_lock_file_waits_for_its_manifest_and_for_nothing_else(sides, tmp_path):
    executable(tmp_path / "bin/cargo", "echo made > Cargo.lock")
    paths = ["Cargo.lock", "go.sum", "go.mod"]
    base, landed, work = (dict.fromkeys(paths, f"{text}\n") for text in "abc")
    merge = sides.merge(base | {".gitattributes": "* merge=union\ngo.mod merge\n"}, landed, work)
    assert (merge.conflicts, sides.text(merge, "Cargo.lock")) == (["go.mod", "go.sum"], "made\n")
    assert merge.not_remade == {"go.sum": "`go` was not run, since go.mod is in conflict"}


def test_every_lock_file_has_a_tool_and_none_is_joined():
    assert {rule_for(f"a/{name}", "union", {"*": "union"}, is_gated=True).how for name in MANIFESTS} == {"run"}


def test_a_tool_starts_from_the_pins_that_each_side_has_moved():
    def lock(**versions):
        return "".join(f'{name}@*:\n  version "{version}"\n\n' for name, version in versions.items()).encode()

    whole = Hunk(landed=lock(a=2, b=1, c=2), base=lock(a=1, b=1, c=1), work=lock(a=1, b=2, c=3, d=1))
    assert starting_point("yarn.lock", whole, []).strip() == lock(a=2, b=2, c=2, d=1).strip()


def test_uv_locks_again_and_keeps_both_sides_pins(sides, tmp_path):
    (tmp_path / "wheels").mkdir()
    for name, version in [(name, version) for name in ("aa", "mm", "zz") for version in "123"]:
        with zipfile.ZipFile(tmp_path / f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
    executable(tmp_path / "bin/python3", f'exec {sys.executable} "$@"')
    project = '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [\n  "mm",\n]\n'
    project += f'[tool.uv]\nno-index = true\nfind-links = ["{tmp_path}/wheels"]\n'
    sides.repo.commit({"api/pyproject.toml": project})

    def adding(name, *pins):
        edit = f"""awk '/^]/ {{ print "  \\"{name}\\"," }} 1' pyproject.toml > new; mv new pyproject.toml"""
        return f"cd api; {edit}; uv lock -q " + " ".join(f"-P {pin}" for pin in pins)

    merge = sides.merge("cd api; uv lock -q -P mm==1", adding("aa", "aa==1"), adding("zz", "zz==2", "mm==2"))
    assert (merge.conflicts, merge.by_rule) == ([], ["api/pyproject.toml", "api/uv.lock"])
    packages = {package["name"]: package for package in tomllib.loads(sides.text(merge, "api/uv.lock"))["package"]}
    assert [packages[name]["version"] for name in ("aa", "mm", "zz")] == ["1", "2", "2"]
    assert len(packages["p"]["metadata"]["requires-dist"]) == 3
