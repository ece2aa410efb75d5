"""`inspan eval`."""
