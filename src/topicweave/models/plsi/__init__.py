"""Probabilistic latent semantic indexing."""
