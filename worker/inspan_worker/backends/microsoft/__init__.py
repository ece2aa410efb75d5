"""The `microsoft` backend: Microsoft Agent Framework."""
