"""Ticks, keyed draws, durations, messages, errors and wording: what every layer builds on."""
