"""`inspan demo`."""
