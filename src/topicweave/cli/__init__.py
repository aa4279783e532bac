"""The command line. Numerical libraries are imported lazily, so that ``--help`` starts quickly."""
