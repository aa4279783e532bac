"""Plots, the HTML report and their shared theme."""
