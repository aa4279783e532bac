"""Benchmarks of the quality and speed of each topic model."""
