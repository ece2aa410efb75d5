"""What a workstream has made so far."""

from dataclasses import dataclass, field

from inspan_core.run.record import Record


@dataclass(frozen=True, kw_only=True)
class WorkNotes(Record):
    """What goes with the work from one attempt to the next."""

    summaries: list[str] = field(default_factory=list)
    """The agent's last message after each turn that has left work."""
    landed_summaries: list[str] = field(default_factory=list)
    """The same for its work that has landed before."""
    subject: str = ""
    paragraphs: list[str] = field(default_factory=list)
    trailers: list[str] = field(default_factory=list)
    message_was_refused: bool = False
    rewritten: str = ""
    """The message that the agent has written after that. Its subject outranks the workstream's description."""

    aside: dict[str, str] = field(default_factory=dict)
    """Changes in a stash or on a side branch, by that name: each is a commit whose parent has what it changes."""
    folder: str = ""
    """Where the agent last worked."""
    left_behind: list[str] = field(default_factory=list)
    """Changes that could not be saved in the last attempt, each in words."""
    merged_by_rule: list[str] = field(default_factory=list)
    """The files that a rule merged when an attempt began on a newer head."""

    @property
    def summary(self) -> str:
        return "\n\n".join([*self.landed_summaries, *self.summaries])

    def after_landing(self) -> "WorkNotes":
        """Return what goes on to a further commit."""
        return WorkNotes(landed_summaries=[*self.landed_summaries, *self.summaries], folder=self.folder)


@dataclass(frozen=True)
class Work:
    """One commit that has not landed."""

    commit: str | None
    """None where nothing has changed."""
    start: str
    """What it is compared with: its parent, or the merge of its parents."""
    parents: list[str]
    message: str = ""
    """Work with none makes no commit: it only has the head gated."""
    bundle: bytes = b""
    notes: WorkNotes = field(default_factory=WorkNotes)
    tree: str | None = None
