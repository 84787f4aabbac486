"""Plots, as functions that take and return Matplotlib axes."""
