"""Replications of published studies with topicweave."""
