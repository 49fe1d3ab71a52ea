"""A fitted pipeline with its features and classes: training, saving, predicting, and scikit-learn estimators."""
