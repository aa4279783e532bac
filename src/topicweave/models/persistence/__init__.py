"""Fitted state and its storage in model files."""
