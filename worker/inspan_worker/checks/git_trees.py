"""Reading the trees to compare from git."""

from collections.abc import Collection

from inspan_core.git.git import GITLINK, Git
from inspan_worker.checks.changed import differing_paths
from inspan_worker.checks.file_tree import FileTree, TreeEntry
from inspan_worker.checks.languages import language_of


def read_trees(git: Git, old: str, new: str) -> tuple[FileTree, FileTree]:
    """The changed sources, which will all be needed, come in one call. Any other file comes when it is asked for."""
    contents: dict[str, bytes] = {}

    def read_blob(blob: str) -> bytes:
        if blob not in contents:
            contents.update(_read_blobs(git, [blob]))
        return contents[blob]

    before, after = FileTree(_entries(git, old), read_blob), FileTree(_entries(git, new), read_blob)
    sources = list(filter(language_of, differing_paths(before, after)))
    blobs = {tree.entries[path].blob for tree in (before, after) for path in sources if path in tree}
    contents.update(_read_blobs(git, blobs))
    return before, after


def _entries(git: Git, tree: str) -> dict[str, TreeEntry]:
    return {path: TreeEntry(mode, blob) for path, mode, blob in git.entries(tree) if mode != GITLINK}


def _read_blobs(git: Git, blobs: Collection[str]) -> dict[str, bytes]:
    if not blobs:
        return {}
    output = git.run("cat-file", "--batch=%(objectsize)", stdin="\n".join(blobs).encode()).stdout
    contents, position = {}, 0
    for blob in blobs:
        start = output.index(b"\n", position) + 1
        end = start + int(output[position:start])
        contents[blob], position = output[start:end], end + 1
    return contents
