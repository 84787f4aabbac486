"""Stable points, mixing rates, bounds and exact moments."""
