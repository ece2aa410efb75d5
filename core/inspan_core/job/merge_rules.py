"""The job's `merge`: how files that git cannot merge by itself are merged."""

from typing import Any

MergeRules = dict[str, Any]
