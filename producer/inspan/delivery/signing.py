"""Signing a run's commits with the user's key, which no worker has. Only the commits' ids change."""

import os
from collections.abc import Collection, Sequence

from inspan_core.git.git import Git
from inspan_core.ledger.stored_run import StoredRun

SIGNING_NOTICE = "Your git config signs commits, which a worker cannot: `inspan wait` will push."


def sign(git: Git, record: StoredRun, head: str, starts: Sequence[str], ours: Collection[str]) -> str:
    """Return the signed twin of `head`. The ledger remembers each twin, so a later delivery builds on this one."""
    twins = record.signed()
    encoding = git.maybe("config", "i18n.commitEncoding") or "UTF-8"  # what `commit-tree` takes its input to be
    show = ("log", "-1", f"--encoding={encoding}", "--format=format:%an%x00%ae%x00%aI%x00%B")
    for line in git("rev-list", "--reverse", "--topo-order", "--parents", head, "--not", *starts).splitlines():
        commit, *parents = line.split()
        if commit not in ours or (commit in twins and git.has(twins[commit])):
            continue
        name, email, date, message = git(*show, commit).split("\0")
        authored = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date)
        options = [word for parent in parents for word in ("-p", twins.get(parent, parent))]
        text = os.fsencode(f"{message}\n")
        twins[commit] = authored("commit-tree", "-S", f"{commit}^{{tree}}", *options, stdin=text)
        record.record_signed(commit, twins[commit])
    return twins.get(head, head)
