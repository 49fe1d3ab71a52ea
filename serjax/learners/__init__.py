"""The one contract over the core's models and scikit-learn's, speaker splits, and the runner."""
