"""Executors that run cross-validation jobs on threads or on a Dask cluster."""
