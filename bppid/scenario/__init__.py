"""Scenarios: the plant, what happens to it, and which controllers are compared."""
