"""The contracts for a learner, a normaliser and a target, the built-in ones, and splits by speaker."""
