"""What `inspan prune` says."""

from inspan.prune import Pruned
from inspan.views.text import counted, one_line


def warning(work: str, *, is_dry_run: bool) -> str:
    return one_line(f"{'Would remove' if is_dry_run else 'Removing'} undelivered work, {work}.")


def render(pruned: Pruned, *, is_dry_run: bool) -> str:
    runs = counted(len(pruned.runs), "run")
    if pruned.runs:
        runs += f" ({', '.join(pruned.runs)})"
    counts = f"{runs}, {counted(pruned.workspaces, 'workspace')}, {counted(pruned.caches, 'cache')}"
    lines = [f"{'Would remove' if is_dry_run else 'Removed'} {counts}."]
    if pruned.kept:
        lines.append("This undelivered work stays. The same command with --force removes all of it.")
        lines += [f"  {one_line(work)}" for work in pruned.kept]
    return "\n".join(lines)
