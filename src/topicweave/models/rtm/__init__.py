"""The relational topic model."""
