"""Kinds of damage to a worker's files. Each is a shell command, run in a folder of INSPAN_HOME/repos."""

import subprocess

LOOSE = "find cache.git/objects -path '*/objects/??/*' -type f"
PACKS = "find cache.git/objects/pack -name"
TO_CACHE = {
    "empty objects": f"{LOOSE} -exec truncate -s 0 {{}} +; {PACKS} '*.pack' -exec truncate -s 0 {{}} +",
    "cut objects": f"{LOOSE} -exec truncate -s -3 {{}} +; {PACKS} '*.pack' -exec truncate -s -300 {{}} +",
    "missing files' contents": (
        "git -C cache.git cat-file --batch-all-objects --batch-check | "
        r"sed -n 's|^\(..\)\(.*\) blob .*|cache.git/objects/\1/\2|p' | xargs rm -f"
    ),
    "missing packs": f"{PACKS} '*.pack' -delete",
    "bad pack indexes": f"{PACKS} '*.idx' -exec truncate -s 40 {{}} +",
    "HEAD and config": "echo junk > cache.git/HEAD; echo '[junk' >> cache.git/config",
    "refs": "mkdir -p cache.git/refs/heads; echo junk | tee cache.git/packed-refs > cache.git/refs/heads/junk",
    "missing folders": "rm -rf cache.git/objects cache.git/refs",
    "the user's clone": "for file in cache.git/clones/*/*; do echo junk > $file; done",
    "missing cache": "rm -rf cache.git",
}
TO_WORKSPACES = {
    "bad indexes": "for index in */*.index; do echo junk > $index; done",
    "missing indexes": "rm -f */*.index",
    "stale locks": "for at in *-[0-9]; do touch $at/top.index.lock $at/top.copy.lock $at/trees.index.lock; done",
}
"""These and those above lose nothing, also while an agent works."""
TO_ALL = {"missing home": "rm -rf ../../../inspan"}


def inflict(command, home):
    for folder in (home / "repos").iterdir():
        subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True)
