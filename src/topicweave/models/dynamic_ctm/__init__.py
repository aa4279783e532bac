"""The dynamic correlated topic model."""
