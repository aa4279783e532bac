"""Public corpora and synthetic networks."""

lazy from topicweave.datasets.downloads import fetch_congress
lazy from topicweave.datasets.synthetic import PlantedNetwork, make_planted_network

__all__ = ["PlantedNetwork", "fetch_congress", "make_planted_network"]
