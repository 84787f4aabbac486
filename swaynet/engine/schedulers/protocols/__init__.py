"""Runs a protocol's agents on the SimPy engine."""
