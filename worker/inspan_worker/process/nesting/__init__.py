"""Agents that start agents."""
