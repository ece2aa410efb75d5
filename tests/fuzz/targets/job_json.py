"""The same as job_yaml, for JSON."""

from targets import job_yaml

SEEDS = [
    '[{"task": "x", "each": [3.10, "b"], "context": {"a": [1, 2e3, null, "b"]}, "description": "d"}]',
    '{"verify": "a", "defaults": {"timeout": 1, "output_schema": {"items": {}}},\n\t"workstreams": [{"task": "x"}]}',
    '[{"task": "x", "agent": {"retry_delay_s": 1, "script": [{"say": "a"}]}, "budget": 1, "attempts": 1, "b": 1}]',
]
WORDS = [f'"{word[:-2]}": ' for word in job_yaml.WORDS if word.endswith(": ")]
WORDS += ["\\ud800", "\\u0000", "\\n", "NaN", "Infinity", "1e999", "{each}", "[" * 40, "]" * 40, "9" * 60, "true", "{}"]


def check(data):
    job_yaml.check(data, "job.json")
