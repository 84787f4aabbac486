"""Checkpoints: the state of a run between two events, so that it need not be made again from time 0."""
