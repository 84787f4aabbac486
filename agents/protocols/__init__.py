"""Protocols: an agent's whole life, written as a SimPy process."""
