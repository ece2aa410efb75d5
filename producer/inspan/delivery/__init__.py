"""Bringing a run's work into the user's repository."""
