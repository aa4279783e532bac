"""Cross-validation, baselines and hyperparameter tuning."""
