"""Wires a model up and runs it, on SimPy or compiled."""
