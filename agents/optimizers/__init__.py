"""Optimizers, which turn a gradient into the direction of a step."""
