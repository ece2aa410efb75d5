"""On repositories with odd attributes, modes, links, refs and ignore rules, and odd edits to them:

- the gate that verifies sees what a fresh clone of the delivered branch has;
- each change is landed, ignored by the user's rules, or kept and named.

The user's own git, in a clone that gets the same edits, says what should land.
"""

import os
import random
import shlex
import subprocess

import pytest

from harness import Repo, agent

PATHS = ["a.txt", "b.sh", "B.dat", "sp ace.txt", "é.log", "-x.tmp", "lib/c.txt", "lib/deep/d.sh", "lib/e.key", ".env"]
CONTENTS = [r"one\n", r"one\r\ntwo\r\n", r"mixed\r\nends\n", r"$Id$\n", r"\000\377", ""]
ATTRIBUTES = ["* text=auto", "*.sh eol=lf", "*.txt text eol=crlf", "*.txt ident", "*.dat binary", "*.key filter=crypt"]
RULES = ["*.log", "*.tmp", ".env", "deep/", "!*.log", "/b.sh"]
FILES = r"""
    find . -name .git -prune -o -type f -exec cksum {} + -o -type l -exec ls -d {} + | sort
    find . -name .git -prune -o -type f -perm -100 -print -o -type l -exec readlink {} + | sort
"""
REFS = "git describe --tags --always; git rev-parse HEAD origin/main; git tag"


def lines(generator, choices):
    return shlex.quote("\n".join(generator.sample(choices, generator.randint(0, 3))))


def edit(generator):
    """Return a shell command. One that finds nothing to work on does nothing."""
    path, other = (shlex.quote(f"./{name}") for name in generator.sample(PATHS, 2))
    room = f'mkdir -p "$(dirname {path})" && rm -rf {path}'
    folder = generator.choice([".", "lib"])
    commands = [f"{room} && printf '{generator.choice(CONTENTS)}' > {path}"] * 4
    commands += [
        f"rm -rf {path}",
        f"[ -L {path} ] || chmod +x {path}",
        f"{room} && ln -s {generator.choice(['a.txt', '../nowhere', 'lib'])} {path}",
        f"{room} && mkdir {path} && echo inner > {path}/inner",
        f"[ ! -L {other} ] && {room} && mv {other} {path}",
        f"echo {lines(generator, ATTRIBUTES)} > {folder}/.gitattributes",
        f"echo {lines(generator, ATTRIBUTES)} > .gitattributes",
        f"echo {lines(generator, RULES)} > {folder}/.gitignore",
    ]
    return f"({generator.choice(commands)}) 2> /dev/null; true"


def shell(folder, script):
    return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True, check=True).stdout


def odd_repository(generator, path):
    repo = Repo(path, {"README.md": "x"})
    shell(path, f"mkdir -p ~/.config/git; echo {lines(generator, RULES)} > ~/.config/git/ignore")
    shell(path, f"echo {lines(generator, RULES)} > .git/info/exclude")
    for number in range(3):
        shell(path, "\n".join(edit(generator) for _ in range(6)))
        shell(path, "git add -A; git commit -q --allow-empty -m Edit")
        repo.git("tag", *generator.choice([[], ["-m", "Release"]]), generator.choice(["v", "rc/"]) + str(number))
    return repo


def status_of(path):
    """What any edit changes, once the files have been given an old time."""
    status = path.lstat() if os.path.lexists(path) else None
    return status and (status.st_ino, status.st_mode, status.st_mtime)


def stored(listing):
    """Each path with its mode and blob."""
    return {entry.split("\t")[1]: entry.split("\t")[0] for entry in listing.split("\0")[:-1]}


def as_the_user_would(repo, start, edits, path):
    """Return what `git add -A` stores after the edits, and the tracked files that no edit has touched.

    Git converts the line ends of those, or does not, as their times happen to fall.
    """
    clone = repo.clone(path, "--no-checkout")
    clone.git("checkout", "-q", start)
    shell(path, f"cp {repo.path}/.git/info/exclude .git/info/; git ls-files -z | xargs -0 touch -ht 200001010000 --")
    before = {name: status_of(path / name) for name in repo.files(start)}
    shell(path, f"{edits}\ngit add -A")
    untouched = {name for name in before if status_of(path / name) == before[name]}
    return stored(clone.git("ls-tree", "-rz", clone.git("write-tree"))), untouched


@pytest.mark.parametrize("seed", range(12))
def test_the_gate_sees_a_fresh_clone_and_no_change_is_lost(fleet, tmp_path, seed):
    generator = random.Random(seed)
    repo = odd_repository(generator, tmp_path / "odd")
    gate = f"({FILES}{REFS}) > {tmp_path}/view-$(git rev-parse HEAD)"
    for number in range(3):  # each uses the workspaces of the one before
        start = repo.git("rev-parse", "out" if "out" in repo.branches() else "main")
        edits = "\n".join([*(edit(generator) for _ in range(5)), f"echo {number} > README.md"])
        users = tmp_path / f"user-{number}"
        expected, untouched = as_the_user_would(repo, start, edits, users)

        result = fleet.run(repo, agent(edits, id="a", attempts=1), branch="out", verify=gate)["a"]

        if result.verified:
            landed = stored(repo.git("ls-tree", "-rz", "out"))
            assert landed.keys() == expected.keys()
            assert all(landed[name] == expected[name] for name in landed.keys() - untouched)
            fresh = repo.clone(tmp_path / f"fresh-{number}", "--branch=out")
            assert (tmp_path / f"view-{result.commit}").read_text() == shell(fresh, FILES + REFS)
        else:
            assert "e.key needs the git filter crypt" in result.reason
            assert shell(result.reason.rpartition(" in ")[2], FILES) == shell(users, FILES)
