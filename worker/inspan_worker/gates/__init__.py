"""Gates. runner.py is the one place where one is run."""
