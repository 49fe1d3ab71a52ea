"""Bringing features, and speakers, onto one scale."""
