"""Graphs, weights, schedules, and the fate of a message on a link."""
