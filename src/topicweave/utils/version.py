"""The package version. Checkpoints and Dask workers must have the same one."""

__version__ = "0.2.0"
