"""Gates. gate_runner.py is the one place where one is run."""
