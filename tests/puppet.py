"""An agent program that does what a test has last told it to, and keeps each prompt."""

from harness import executable


class Puppet:
    def __init__(self, folder):
        self._folder = folder
        self._counted = 0
        lines = [
            f'printf "%s\\0" "$INSPAN_WORKSTREAM $2" >> {folder}/starts',
            f'exec sh -e {folder}/"$INSPAN_WORKSTREAM".sh',
        ]
        self.defaults = {"backend": "cli", "agent_binary": str(executable(folder / "puppet", "\n".join(lines)))}
        (folder / "starts").touch()

    def will(self, workstream, *commands, say="Done."):
        (self._folder / f"{workstream}.txt").write_text(say)
        (self._folder / f"{workstream}.sh").write_text("\n".join([*commands, f"cat {self._folder}/{workstream}.txt"]))

    def new_starts(self):
        """Return the workstream of each start since the last call, sorted."""
        starts, counted = self._starts(), self._counted
        self._counted = len(starts)
        return sorted(workstream for workstream, _ in starts[counted:])

    def prompt(self, workstream):
        return dict(self._starts())[workstream]

    def _starts(self):
        return [start.split(" ", 1) for start in (self._folder / "starts").read_text().split("\0")[:-1]]
