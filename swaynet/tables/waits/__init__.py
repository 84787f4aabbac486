"""Chains of waits: for whom an agent waited, for whom that one had waited, and what began it."""
