import json

import pytest

from harness import executable
from inspan import Job

AGENT = """echo $INSPAN_WORKSTREAM >> {folder}/starts
printf '%s' "$2" > {folder}/prompt-$INSPAN_WORKSTREAM
script={folder}/script-$INSPAN_WORKSTREAM
if [ -e $script ]; then . $script; else echo $INSPAN_ATTEMPT > $INSPAN_WORKSTREAM.txt; fi
echo Done."""


class Night:
    """One job file, whose agents each write a file unless they are given a script, and count their starts."""

    def __init__(self, folder, cluster, repo):
        self.folder, self.fleet, self.repo = folder, cluster.fleet, repo
        self.binary = executable(folder / "agent", AGENT.format(folder=folder))
        self._counted = 0

    def script(self, name, commands):
        (self.folder / f"script-{name}").write_text(commands)

    def prompt(self, name):
        return (self.folder / f"prompt-{name}").read_text()

    def starts(self):
        """Return the agents that have started since this was last asked."""
        path = self.folder / "starts"
        names = path.read_text().split() if path.exists() else []
        new, self._counted = names[self._counted :], len(names)
        return sorted(new)

    def submit(self, *workstreams, **fields):
        """A workstream may be given as its id."""
        listed = [{"id": it} if isinstance(it, str) else it for it in workstreams]
        job = {"repo": str(self.repo.path), "branch": "night", "verify": "true", **fields}
        job["defaults"] = {"backend": "cli", "agent_binary": str(self.binary), **fields.get("defaults", {})}
        job["workstreams"] = [{"task": f"Add {it['id']}.", **it} for it in listed]
        path = self.folder / "job.json"
        path.write_text(json.dumps(job))
        self.last = self.fleet.submit(Job.load(path), resume=True)
        return self.last

    def run(self, *workstreams, **fields):
        return self.finish(self.submit(*workstreams, **fields))

    def finish(self, run=None):
        """Wait, and hold that nothing which was delivered has been rewritten."""
        before = self.repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/night")
        result = (run or self.last).wait(120)
        if before:
            self.repo.git("merge-base", "--is-ancestor", before, "night")
        return result

    def files(self):
        return {name.removesuffix(".txt") for name in self.repo.files("night") if name.endswith(".txt")}

    def commit_on(self, branch, files):
        self.repo.git("switch", "-q", branch)
        commit = self.repo.commit(files, "Work by hand")
        self.repo.git("switch", "-q", "main")
        return commit


@pytest.fixture
def night(tmp_path, fleet, repo):
    return Night(tmp_path, fleet, repo)
