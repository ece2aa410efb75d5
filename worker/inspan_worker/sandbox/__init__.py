"""The sandbox: what a process sees of the machine."""
