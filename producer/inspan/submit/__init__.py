"""From a job to a run: checking all that can be checked, pinning what can move, and queueing it."""
