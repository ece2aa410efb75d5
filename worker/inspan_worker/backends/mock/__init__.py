"""The `mock` backend: a scripted model in this process, with real tools."""
