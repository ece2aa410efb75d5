"""Revising a run by what its pull requests have met: failed checks and review threads."""
