"""The `claude` backend: claude-agent-sdk."""
