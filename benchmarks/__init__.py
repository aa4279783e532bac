"""Benchmarks of topicweave against other packages. Run them with ``python -m benchmarks``."""
