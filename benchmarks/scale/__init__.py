"""Benchmarks of throughput, minibatches, large corpora and memory."""
