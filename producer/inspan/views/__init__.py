"""Ways to show a run and a fleet."""
