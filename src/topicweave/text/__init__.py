"""Conversion of texts to word counts."""
