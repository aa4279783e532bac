"""Validation, memory limits, warnings and other utilities without domain logic."""
