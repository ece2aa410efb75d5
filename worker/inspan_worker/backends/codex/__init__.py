"""The `codex` backend: openai-codex. Its login and settings also serve `cli`."""
