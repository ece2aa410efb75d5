"""One try at a workstream on one worker. attempt.py tells it from start to end."""
