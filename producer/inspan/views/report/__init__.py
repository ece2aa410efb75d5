"""What a run has to tell the person who reads it in the morning."""
