"""Local mode: a private Redis and a worker for each run, started on demand."""
