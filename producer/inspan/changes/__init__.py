"""Changing a run that is there: an edited job, one more workstream, a correction, a drop, a moved base."""
