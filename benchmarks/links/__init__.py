"""Benchmarks of link prediction and of label networks."""
