"""What an agent is told of the work that has landed since its last attempt, and of its conflicts with that."""

import re
import textwrap
from collections.abc import Collection

from inspan_core.git.git import Git
from inspan_core.run.work import Work
from inspan_worker.attempt.briefing import cut, prompt
from inspan_worker.attempt.start import Start
from inspan_worker.merging.merger import Merge
from inspan_worker.merging.rules import is_lock_file
from inspan_worker.prompts import paragraphs, printable, some

MOST_COMMITS = 40
MOST_FILES = 20
SUMMARIES_CHARACTERS = 10_000
DIFF_CHARACTERS = 20_000
FILE_CHARACTERS = 6000
OWN_TRAILER = re.compile(r"^Inspan-(Run|Backend): .*\n?", re.MULTILINE)


def merge_news(git: Git, start: Start, earlier: Work | None) -> str:
    git = git.using(GIT_LITERAL_PATHSPECS="1")
    landed = _landed(git, start, earlier) if earlier and earlier.commit else ""
    by_rule = prompt("merged-by-rule", paths=some(start.merge.by_rule)) if start.merge.by_rule else ""
    return paragraphs(landed, by_rule, _conflicts(start.merge))


def _conflicts(merge: Merge) -> str:
    if not merge.conflicts:
        return ""
    not_remade = [prompt("not-remade", path=path, why=why) for path, why in merge.not_remade.items()]
    return printable(paragraphs(prompt("conflicts", paths=", ".join(merge.conflicts)), prompt("unmerged"), *not_remade))


def _landed(git: Git, start: Start, earlier: Work) -> str:
    if set(start.parents) <= set(earlier.parents):
        return ""
    revisions = [*start.parents, *(f"^{parent}" for parent in earlier.parents)]
    own = set(git.names("diff-tree", "-r", "-z", "--name-only", earlier.start, str(earlier.commit)))
    files = _by_weight(git, earlier.start, start, own)
    shared = [path for path in files if path in start.merge.conflicts or path in own]
    commits = _commits(git, revisions, shared[:MOST_FILES])
    if not commits:
        return ""
    diff = _diff(git, earlier.start, start.commit, files)
    return prompt("landed", commits=commits, diff=diff, before=earlier.start[:12])


def _by_weight(git: Git, before: str, start: Start, own: Collection[str]) -> list[str]:
    """Return the files that have changed: those in conflict, those that the work changes too, and then the smallest."""
    weights = {}
    for row in git.names("diff-tree", "-r", "-z", "--numstat", before, start.commit):
        added, removed, path = row.split("\t", 2)
        if added.isdigit() and not is_lock_file(path):
            only_adds = removed == "0"  # which seldom breaks other work
            weights[path] = (path not in start.merge.conflicts, path not in own, only_adds, int(added) + int(removed))
    return sorted(weights, key=weights.__getitem__)


def _commits(git: Git, revisions: list[str], shared: list[str]) -> str:
    """Those that changed the `shared` files come first."""
    everything = git("rev-list", "--no-merges", *revisions).split()
    nearest = git("rev-list", "--no-merges", *revisions, "--", *shared).split() if shared else []
    chosen = list(dict.fromkeys([*nearest, *everything]))[:MOST_COMMITS]
    if not chosen:
        return ""
    entries = []
    for message in git.names("log", "-z", "--no-walk=unsorted", "--format=%h %s%n%b", *chosen):
        subject, _, body = OWN_TRAILER.sub("", printable(message)).partition("\n")
        summary = cut(body.strip(), SUMMARIES_CHARACTERS // len(chosen))
        entries.append(f"- {cut(subject, 200)}\n{textwrap.indent(summary, '  ')}".rstrip())
    if len(everything) > len(chosen):
        entries.append(f"- and {len(everything) - len(chosen)} more")
    return "\n".join(entries)


def _diff(git: Git, before: str, after: str, files: list[str]) -> str:
    patches: list[str] = []
    room = DIFF_CHARACTERS
    for path in files[:MOST_FILES]:
        if room <= 0:
            break
        patch = git.run("diff-tree", "-r", "-p", before, after, "--", path).stdout.decode(errors="replace")
        patches.append(cut(patch.rstrip("\n").replace("\0", ""), min(room, FILE_CHARACTERS)))
        room -= len(patches[-1])
    if rest := files[len(patches) :]:
        patches.append(f"[Also changed: {some(rest)}]")
    return "\n".join(patches)
