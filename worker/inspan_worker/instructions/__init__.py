"""The instruction files of a repository and of its user: finding them, reading them, and fitting them into a prompt."""
