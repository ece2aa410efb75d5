"""A worker process: its slots, its heartbeat, and the Celery worker that wakes it."""
