"""Executors that run a model's blocks on threads or on a Dask cluster."""
