"""Balancing the classes: weights, subsets and synthetic clips."""
