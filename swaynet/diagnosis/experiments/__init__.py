"""Diagnosis by experiment: the scenario is run again, with the same draws and one thing changed."""
