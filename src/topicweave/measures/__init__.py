"""Evaluation measures of topics and of predicted links, and confidence intervals of topic proportions."""
