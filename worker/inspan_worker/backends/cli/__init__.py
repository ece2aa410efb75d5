"""The `cli` backend: the claude, copilot and codex programs, or any other as `BINARY -p PROMPT`."""
