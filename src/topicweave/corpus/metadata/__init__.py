"""Times, clusters and other per-document values."""
