"""What to gate next, what to land and what to send back. These are plain functions: no git, no Redis, no clock."""
