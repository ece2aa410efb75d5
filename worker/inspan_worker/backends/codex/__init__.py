"""The codex program, which the `cli` backend runs."""
