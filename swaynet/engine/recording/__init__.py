"""Measuring a run while it goes, and writing its metrics and summary."""
