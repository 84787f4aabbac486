"""Ticks, keyed draws, durations, messages and errors: what every layer builds on."""
