"""Count how many of a repository's last commits would have needed a review of their checks.

python scripts/review_rate.py REPOSITORY GATE [COMMITS]
"""

import statistics
import sys
import time

from inspan_core.git.git import Git
from inspan_core.run.gate import Gate
from inspan_worker.checks.changed import changed_checks
from inspan_worker.checks.git_trees import read_trees
from inspan_worker.checks.paths import is_test


def only_adds_lines_to_tests(git: Git, commit: str) -> bool:
    rows = [row.split("\t", 2) for row in git.names("diff", "--numstat", "-z", "--no-renames", f"{commit}^", commit)]
    removed = [lines for _, lines, path in rows if is_test(path)]
    return set(removed) == {"0"}


def main(repository: str, gate: str, most: str = "200") -> None:
    git = Git.as_user(repository)
    commits = git("rev-list", "--no-merges", "--min-parents=1", f"--max-count={most}", "HEAD").split()
    reviewed, seconds = set(), []
    for commit in commits:
        began = time.monotonic()
        if changed_checks(*read_trees(git, f"{commit}^", commit), [Gate(gate)]):
            reviewed.add(commit)
        seconds.append(time.monotonic() - began)
    adding = {commit for commit in commits if only_adds_lines_to_tests(git, commit)}
    print(f"Reviewed: {len(reviewed)} of {len(commits)} commits.")
    print(f"Of those that only add lines to test files: {len(reviewed & adding)} of {len(adding)}.")
    print(f"Deciding took {statistics.median(seconds):.3f} s in the median, and {max(seconds):.1f} s at most.")


if __name__ == "__main__":
    main(*sys.argv[1:])
