"""Benchmarks of the command line, the Python API, the report and the labelling app."""
