"""Recipes: their format, their conditions, and finding those that a job names."""
