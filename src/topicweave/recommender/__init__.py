"""The link recommender: features of (query, candidate) pairs, then a ranker, then a calibration to probabilities."""
