"""Workspaces: reused clones of a repository."""
