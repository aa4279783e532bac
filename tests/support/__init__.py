"""Fixtures, reference implementations and helpers that several test packages share."""
