"""Splitters, which divide the documents into training and held-out sets."""
