"""Flower for a fleet."""
