"""The default recipe: fit, save, load and predict. Also the scikit-learn estimators."""
