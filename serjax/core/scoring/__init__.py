"""Combining scores, calibrating them, and measuring them against the truth."""
