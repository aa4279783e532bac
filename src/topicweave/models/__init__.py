"""The topic models, as scikit-learn estimators."""
