"""Priors on a document's topic proportions, as components with their own statistics and M-steps."""
