"""Merging by rule, before any agent is asked."""
