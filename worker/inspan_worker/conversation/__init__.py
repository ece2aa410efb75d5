"""The one layer above the backends. What must be the same on all of them is written here, once."""
