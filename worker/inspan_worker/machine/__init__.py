"""The machine under a worker: what it has left, its faults, and the caps on each attempt."""
