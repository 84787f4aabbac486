"""Comparing the cells of a sweep: means with intervals, goals, selections, and tables of them."""
