"""Adding documents and links to a fitted model with ``partial_fit``."""
