"""Learning from text and answering from what was learned, the same way on every backend."""
